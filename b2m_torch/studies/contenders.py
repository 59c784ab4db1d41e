"""Which methods may be called the best in a measure. Some measures can be won without a look at the rows."""

import numpy as np
import pandas as pd

from b2m_torch.studies.measures import RECALLS
from b2m_torch.studies.plan import Study
from b2m_torch.studies.statistics import METHOD, RUN

ONE_SIDED = (*RECALLS, "missed_labels")  # more tags can only improve them, so they have no best


def contenders(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """By data set and method, with a column for each measure: whether it is a contender with every seed.

    Each method is judged by its own last round in the table.
    """
    last = table.groupby(METHOD, observed=True)["labelled"].transform("max")
    final = table[table["labelled"] == last].set_index(RUN)
    by_run = pd.DataFrame({name: _contending_runs(study, final, name) for name in study.titles})
    return by_run.groupby(METHOD, observed=True).all()


def _contending_runs(study: Study, rounds: pd.DataFrame, measure: str) -> pd.Series:
    """For each of these rounds, whether its score in that measure can make its method the best."""
    own = study.measures.get(measure)
    is_frequency = rounds["model"] == "frequency"
    if measure in ONE_SIDED:
        return pd.Series(False, rounds.index)
    if measure == "calibration_error":  # each label's rate is calibrated, and says nothing of any row
        return ~is_frequency
    if measure == "hamming_loss" or (own is not None and own.takes_tags):
        return ~(is_frequency | _tags_all_or_nothing(rounds))
    return pd.Series(True, rounds.index)


def _tags_all_or_nothing(rounds: pd.DataFrame) -> pd.Series:
    """Told from the scores, which is all that a stored run has."""
    f1, wrong = rounds["micro_f1"], rounds["hamming_loss"]
    # F1 = 2 hits / (2 hits + wrong). Where everything is tagged, each decision is a hit or wrong.
    tags_all = (wrong > 0) & np.isclose(f1, 2 * (1 - wrong) / (2 - wrong), rtol=1e-9)
    return tags_all | (f1 == 0)
