"""A project of the last release, with tags that were made of themes."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from b2m_torch import LabellingProject
from b2m_torch.labelling.store import teachers
from b2m_torch.labelling.store.database import transaction

STORED = Path(__file__).parents[1] / "stored" / "project_3_themed"


def test_word_lists_leave_the_descriptions_and_stay_in_the_hints(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "project")
    with closing(sqlite3.connect(folder / "project.sqlite")) as connection:
        before = dict(connection.execute("SELECT name, description FROM tags"))
        (teacher,) = connection.execute("SELECT name FROM teachers").fetchone()
    assert before["one"].startswith("Has words like")

    project = LabellingProject(folder)
    snapshot = project._snapshot()
    assert snapshot.scheme.descriptions == {"one": "", "two": "In our own words"}
    assert snapshot.features.featuriser.tags == before
    with transaction(folder) as store:
        assert teachers.find(store, teacher, store.tags()) is not None
        assert "Has words like" not in json.dumps(store.tags_before().stored)
