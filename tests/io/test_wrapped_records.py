"""A JSON object with one list of records is that table."""

import json

import pytest

from b2m_torch import DataWarning, InputError
from b2m_torch.io.cells import read_cells
from b2m_torch.io.files import GUESSED

RECORDS = [{"id": "1", "text": "a fee"}, {"id": "2", "text": "a parcel"}]


@pytest.mark.parametrize(
    "content",
    [
        {"tickets": RECORDS, "count": 2},
        {"errors": [], "fields": ["id", "text"], "tickets": RECORDS},
        {"data": {"tickets": RECORDS}, "page": {"next": None}},
        {"schema": {"fields": [{"name": "id"}]}, "tickets": RECORDS},
    ],
)
def test_an_objects_records_are_its_rows(write, content):
    with pytest.warns(DataWarning, match="records under '(data.)?tickets'"):
        assert read_cells(write("in.json", json.dumps(content)), GUESSED).to_dict("records") == RECORDS


@pytest.mark.parametrize(
    ("content", "cause"), [({"tickets": RECORDS, "users": RECORDS}, "'tickets', 'users'"), ({"count": 0}, "is a list")]
)
def test_any_other_object_is_refused(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read_cells(write("in.json", json.dumps(content)), GUESSED)


def test_a_single_tasks_annotations_are_not_its_rows(write):
    task = {"data": {"text": "a fee"}, "annotations": [{"result": [{"value": {"choices": ["fee"]}}]}]}
    cells = read_cells(write("in.json", json.dumps(task)), GUESSED)
    assert cells[["text", "labels"]].to_numpy().tolist() == [["a fee", '["fee"]']]
