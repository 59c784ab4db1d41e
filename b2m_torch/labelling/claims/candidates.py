"""The tags that checks may ask about, in the order in which they do.

Each pair of an item's content and a tag has a random rank for good. Among any tags, those of lowest rank are a random
sample. So earlier checks go on counting whatever has changed since, and new ones only fill in what is lacking.
"""

import math
from dataclasses import dataclass

import numpy as np

from b2m_torch.data.rows import scramble
from b2m_torch.evaluation.betting import CheckTest, expected_growth
from b2m_torch.evaluation.promise import RISK, effective_draws, first_tested, n_believed
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store.checks import UNSURE_VALUE

GONE = -1  # in the place of a row
# n checks aim at the tags that are expected to be better than the promise by AIM_MARGIN / n. They take in somewhat more
# than the first test needs.
AIM_MARGIN, LEAST_AIM = 4.5, 1.2
# A weak model is too sure of its best tags. It errs more often than it believes: by so many times what its mean
# probability lacks of a good model's.
OVERCONFIDENCE, GOOD_MEAN = 6.0, 0.9
PRIOR_ERRORS = 3.0  # what the model's belief in its own number of errors is worth beside the checks
STEPS = (100, 200, 400, 800)  # of further checks that are advised


@dataclass(frozen=True)
class Candidates:
    """Each is (K,). An item's exact copies are one candidate."""

    rows: np.ndarray
    keys: np.ndarray
    tags: np.ndarray
    p: np.ndarray
    sizes: np.ndarray  # the number of copies
    verdicts: np.ndarray  # as `Checks.of` gives them

    @classmethod
    def of(
        cls, snapshot: Snapshot, rows: np.ndarray, keys: np.ndarray, tags: np.ndarray, p: np.ndarray
    ) -> "Candidates":
        """From tags that would be given, in any order."""
        stored_tags = np.array(snapshot.tag_set.positions, np.uint64)[tags]
        salts = scramble(stored_tags + np.uint64((snapshot.settings["seed"] << 24) + 1))
        hashes, firsts, sizes = np.unique(scramble(keys.view(np.uint64) + salts), return_index=True, return_counts=True)
        ranks = -np.log((hashes + 0.5) / 2.0**64) / sizes  # the lowest of as many ranks as it has copies
        order = np.argsort(ranks, kind="stable")
        kept = firsts[order]
        distinct, places = np.unique(keys[kept], return_inverse=True)
        verdicts = snapshot.ledger.checks.of(distinct)[places, tags[kept]]
        return cls(rows[kept], keys[kept], tags[kept], p[kept], sizes[order], verdicts)

    @property
    def test(self) -> CheckTest:
        return CheckTest(self.p, self.sizes, np.where(self.verdicts == UNSURE_VALUE, 0, self.verdicts))

    @property
    def ranked(self) -> np.ndarray:
        """Their probabilities, the highest first."""
        return -np.sort(-self.p)

    @property
    def is_checked(self) -> np.ndarray:
        return ~np.isnan(self.verdicts)

    def to_ask(self, n: int, precision: float, is_free: np.ndarray) -> np.ndarray:
        """The positions of the next n of those that are free: at random, from the tags that a promise may reach."""
        if not is_free.any():
            return np.flatnonzero(is_free)
        ranked, expected = self.ranked, self._expected()
        margin = AIM_MARGIN / (n + np.count_nonzero(~is_free))
        n_aimed = n_believed(expected, precision + min(margin, 0.9 * (1 - precision)))
        n_aimed = max(n_aimed, math.ceil(LEAST_AIM * first_tested(ranked, precision)))
        enough = -np.sort(-self.p[is_free])[:n][-1]
        lowest = min(ranked[min(n_aimed, len(ranked)) - 1], enough)
        return np.flatnonzero(is_free & (self.p >= lowest))[:n]

    def to_work_off(self, n: int, is_free: np.ndarray) -> np.ndarray:
        """The positions of the n likeliest of those that are free."""
        free = np.flatnonzero(is_free)
        return free[np.argsort(-self.p[free], kind="stable")[:n]]

    def advice(self, precision: float, threshold: float) -> tuple[int, int]:
        """How many more checks are worth it, and about how many more tags they would get accepted. Or else 0 and 0.

        They are worth it while each gets clearly more than one tag accepted, which is what working off the rest does.
        """
        order = np.argsort(-self.p, kind="stable")
        is_open = ~self.is_checked[order]
        if not is_open.any():
            return 0, 0
        # Each is for the first 1, 2, … tags, (K,).
        n_tags, n_open = np.arange(1, len(order) + 1), is_open.cumsum()
        n_held_back = (is_open & (self.p[order] < threshold)).cumsum()
        growth = expected_growth(self._expected().cumsum() / n_tags, precision)
        is_tested = n_tags >= first_tested(self.ranked, precision)
        for n_more in STEPS:
            n_left = n_open - n_more
            evidence = growth * effective_draws(n_tags, n_left.clip(min=1))
            n_gained = n_held_back[is_tested & (n_left > 0) & (evidence >= -math.log(RISK))].max(initial=0)
            if n_gained > 1.5 * n_more:
                return n_more, int(n_gained)
        return 0, 0

    def _expected(self) -> np.ndarray:
        """`ranked`, with as many errors as the checks have shown."""
        believed_errors = (1 - self.p[self.is_checked]).sum()
        errors = np.count_nonzero(self.verdicts[self.is_checked] != 1)
        usual = 1 + OVERCONFIDENCE * max(GOOD_MEAN - self.p.mean(), 0)
        times = (errors + usual * PRIOR_ERRORS) / (believed_errors + PRIOR_ERRORS)
        return (1 - times * (1 - self.ranked)).clip(min=0)
