"""A damaged file gives its whole content or a clear error, and a backup brings a project back."""

import random
import warnings
from pathlib import Path

import numpy as np
import pytest
from problems import tickets

from b2m_torch import InputError, LabellingProject, load
from b2m_torch.labelling.store.database import backups_of, transaction


def damaged(content, n=200):
    """Cuts, of which some are at the end of a page, and flipped bits."""
    generator = random.Random(0)
    for number in range(n):
        place = generator.randrange(len(content))
        if number % 4 == 0:
            yield content[: place - place % 4096 * (number % 8 == 0)]
        else:
            yield content[:place] + bytes([content[place] ^ 1 << generator.randrange(8)]) + content[place + 1 :]


def rows_of(project):
    with transaction(project.folder) as store:
        tables = store.column("SELECT name FROM sqlite_master WHERE type = 'table'")
        return [store.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


def outcomes(path, read):
    whole, found = read(), []
    for content in damaged(path.read_bytes()):
        path.write_bytes(content)
        try:
            found.append("whole" if read() == whole else "wrong")
        except InputError as error:
            found.append("refused" if path.name in str(error) else str(error))
    return set(found)


def test_a_damaged_project_is_whole_or_refused(project, truth):
    project.teach({item: truth[item] for item in project.next(200)["item_id"]})
    assert outcomes(Path("p/project.sqlite"), lambda: rows_of(LabellingProject("p"))) - {"whole"} == {"refused"}


def test_a_damaged_tagger_is_whole_or_refused(project, truth):
    project.teach(dict(list(truth.items())[:40]))
    project.export("tagger.pt")

    def read():
        tagger = load("tagger.pt")
        return tagger.tags, np.asarray(tagger.predict_proba(tickets(5)[0])).tolist()

    assert outcomes(Path("tagger.pt"), read) - {"whole"} == {"refused"}


def test_backups_rotate_and_the_latest_whole_one_is_restored(b2m, project, truth):
    for item in list(truth)[:6]:
        project.teach({item: truth[item]})
    assert "is whole" in b2m("restore p")[2]
    latest, *earlier = backups_of(project.folder)
    assert 2 <= len(earlier) <= 3  # one more is kept if the template is of an earlier day
    for path in (Path("p/project.sqlite"), latest):
        path.write_bytes(cut := path.read_bytes()[:-5000])
    assert "b2m restore" in b2m("status p")[2]
    with warnings.catch_warnings(action="ignore"):
        assert LabellingProject.restore("p").status()["labelled"] == 6  # the last is in the journal
    assert len(Path("p/damaged-1.sqlite").read_bytes()) == len(cut)


def test_with_no_whole_backup_nothing_is_changed(project):
    for path in (Path("p/project.sqlite"), *backups_of(project.folder)):
        path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="no whole backup"):
        LabellingProject.restore("p")
    assert Path("p/project.sqlite").stat().st_size == 5000
