"""A list inside a list is a path only where the export says so."""

import json

import pandas as pd
import pyarrow as pa
import pytest

from b2m_torch import DataWarning
from b2m_torch.io.arrow import arrow_cells
from b2m_torch.io.cells import read_cells
from b2m_torch.io.files import GUESSED
from b2m_torch.io.tag_columns import read_labels, tags_used

PATHS = [["Billing", "Other"], ["Shipping", "Other"]]
LEVELS = ["Billing", "Billing > Other", "Shipping", "Shipping > Other"]


@pytest.mark.parametrize("lists", [[["billing", "shipping"]], [["billing", "shipping"], ["shipping", "billing"]]])
def test_a_list_for_each_annotator_has_tags(tmp_path, lists):
    pd.DataFrame({"text": ["a fee"], "labels": [lists]}).to_parquet(tmp_path / "in.parquet")
    cells = read_cells(tmp_path / "in.parquet", GUESSED)["labels"]
    assert tags_used(cells) == ["billing", "shipping"]
    assert read_labels(cells, ["billing", "shipping"]).tolist() == [[1, 1]]


def test_lists_that_differ_are_noted():
    with pytest.warns(DataWarning, match="several lists of tags that differ"):
        assert tags_used(pd.Series(['[["a", "b"], ["a", "c"]]'])) == ["a", "b", "c"]


def test_such_lists_may_hold_the_numbers_of_classes():
    features = {"labels": [[{"_type": "ClassLabel", "names": ["a", "b", "c"]}]]}
    table = pa.table(
        {"labels": [[[0, 2]], None]}, metadata={"huggingface": json.dumps({"info": {"features": features}})}
    )
    assert arrow_cells(table)["labels"].tolist() == ['[["a", "c"]]', ""]


@pytest.mark.parametrize(
    "record",
    [
        {"data": {"text": "a fee"}, "annotations": [{"result": [{"value": {"taxonomy": PATHS}}]}]},
        {"data": {"text": "a fee"}, "annotations": [{"result": [{"value": {"choices": PATHS}}]}]},
        {"text": "a fee", "annotation_id": 1, "lead_time": 2, "topic": [{"taxonomy": PATHS}]},
        {"text": "a fee", "labels": [{"taxonomy": PATHS}]},
    ],
)
def test_a_taxonomy_has_paths(write, record):
    assert tags_used(read_cells(write("in.json", json.dumps([record])), GUESSED)["labels"]) == LEVELS
