"""What programs pass as items, empty items, and copies."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from problems import TAGS, tickets

from b2m_torch import InputError, LabellingProject, Tagger, load
from b2m_torch.models.decisions import f1_thresholds

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
TEXTS = ["delayed parcel and courier", None]


@pytest.fixture(scope="module")
def tagger():
    pool, truth = tickets(60)
    return Tagger(TAGS).fit(pool["text"], list(truth.values()))


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        iter,
        pd.Series,
        pd.Index,
        pd.Categorical,
        pa.array,
        lambda texts: pd.Series(texts, [7, 7], "string"),
        lambda texts: np.array(texts, object)[:, None],
        lambda texts: [texts[0].encode(), np.nan],
        lambda texts: dict(enumerate(texts)).values(),
        lambda texts: {"text": texts},
        lambda texts: [{"text": text} for text in texts],
        lambda texts: pa.table({"text": texts}),
    ],
)
def test_any_collection_of_texts(tagger, make):
    assert tagger.predict(make(TEXTS)) == [["shipping, late"], []]


@pytest.mark.parametrize(("items", "cause"), [({"a", "b"}, "no order"), ({"text": "a"}, "in a list")])
def test_what_has_no_rows_is_refused(tagger, items, cause):
    with pytest.raises(InputError, match=cause):
        tagger.predict(items)


def test_an_empty_text_gets_no_tag_and_is_handed_out_last(tmp_path):
    pool, truth = tickets(60)
    pool.loc[50:, "text"] = " "
    project = LabellingProject.create(
        tmp_path, pool, labels=[*TAGS, "calm", "angry"], groups={"mood": ["calm", "angry"]}
    )
    project.teach({item: [*truth[item], "calm"] for item in pool["id"][:30]})
    assert project.predict()[50:][["tags", "source"]].drop_duplicates().to_numpy().tolist() == [["none", "empty item"]]
    assert "" not in set(project.next(20)["text"])


def test_no_threshold_lies_within_rounding_of_a_row():
    p = torch.rand(20, 30, generator=torch.Generator().manual_seed(0)).repeat(10, 1) ** 4
    thresholds = f1_thresholds(p, 0.5)
    assert torch.equal(p * (1 + 1e-6) > thresholds, p * (1 - 1e-6) > thresholds)


def test_a_copy_has_its_twins_tags_everywhere_unless_twins_differ(tmp_path):
    pool, truth = tickets(60)
    copies = pool[:3].assign(id=["c0", "c1", "c2"])
    project = LabellingProject.create(
        tmp_path / "p", pd.concat([pool, copies, pool[1:2].assign(id="twin")]), labels=TAGS
    )
    odd = sorted(set(TAGS) - set(truth["t0"]))  # which no model would give
    project.teach(truth | {"t0": odd, "twin": sorted({*truth["t1"]} ^ {"bug"})})
    table = project.predict().set_index("item_id")
    assert table.loc["c0", ["tags", "source"]].tolist() == ["; ".join(odd), "copy of an answered item"]
    assert table.at["c1", "source"] == "copy of an answered item, and model"
    assert "c0" not in set(project.export()["item_id"])
    project.export(tmp_path / "tagger.pt")
    assert load(tmp_path / "tagger.pt").predict(copies)[0] == odd == project.predict(copies)["tags"][0].split("; ")
