"""A restore brings back all that was committed, or counts what it cannot. A database viewer does no damage."""

import os
import shutil
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import pytest

from b2m_torch import InputError, LabellingProject
from b2m_torch.labelling.live.offers import Mode
from b2m_torch.labelling.live.open_project import OpenProject
from b2m_torch.labelling.store import backups, checksums, journal
from b2m_torch.labelling.store.database import backups_of, transaction

STORED = Path(__file__).parent.parent / "stored"
FOLDER = Path("p")
FILE = FOLDER / "project.sqlite"
CHANGES = FOLDER / "backups" / "changes"
CHECK = "INSERT INTO checks VALUES (NULL, 7, 'é', 1, '[0]', 0.1, NULL, 1, '', '', 'now', NULL, '')"
IN_A_VIEWER = [
    "ANALYZE",
    "VACUUM",
    "CREATE VIEW mine AS SELECT * FROM answers",
    "CREATE INDEX mine ON answers (marks)",
    "CREATE TABLE notes (note TEXT UNIQUE); INSERT INTO notes VALUES ('mine')",
    "PRAGMA journal_mode = WAL",
]


@pytest.fixture
def large(monkeypatch):
    """Every project counts as too large to copy after each change."""
    monkeypatch.setattr(backups, "SMALL_BYTES", 0)


def in_a_viewer(script):
    with closing(sqlite3.connect(FILE)) as connection:
        connection.executescript(script)


def content():
    with transaction(FOLDER) as store:
        tables = store.column("SELECT objects FROM checksum")[0].split()
        tables = [
            name for name in store.column("SELECT name FROM sqlite_master WHERE type = 'table'") if name in tables
        ]
        return {table: store.execute(f"SELECT * FROM {table}").fetchall() for table in tables}


def restore():
    with warnings.catch_warnings(record=True, action="always") as notes:
        LabellingProject.restore(FOLDER)
    return " ".join(str(note.message) for note in notes)


def assert_all_comes_back():
    before = content()
    FILE.write_bytes(b"nothing is left of it" * 99)
    message = restore()
    assert content() == before
    assert "Nothing was lost" in message


def teach(project, truth, start, stop):
    project.teach(dict(list(truth.items())[start:stop]))


@pytest.mark.parametrize("form", ["file", "frame", "dictionary"])
def test_an_audit_after_the_last_backup_is_still_an_audit(project, truth, form):
    teach(project, truth, 0, 60)
    table = project.audit(100, "audit.csv")
    table["labels"] = ["bug"] * 100
    table.to_csv("audit.csv", index=False)
    FILE.write_bytes(b"")
    restore()
    project.teach({"file": "audit.csv", "frame": table, "dictionary": dict.fromkeys(table["item_id"], "bug")}[form])
    with transaction(FOLDER) as store:
        assert store.counts() == {"": 60, "audit": 100}


def test_hunts_reviews_checks_and_the_cards_of_the_page_come_back(project, truth, large):
    teach(project, truth, 0, 60)
    project.next(5, tag="bug")
    project.review(3)
    with transaction(FOLDER, write=True) as store:
        store.execute(CHECK)
        store.execute("UPDATE checks SET verdict = '1'")
    project.remove_items(["t299"])
    page = OpenProject(FOLDER)
    try:
        assert page.next("ann", Mode("audit"))["card"]
        assert_all_comes_back()
    finally:
        page.close()


def test_a_large_project_loses_no_answer_even_twice(project, truth, large):
    for start in (0, 100, 200):
        teach(project, truth, start, start + 50)
        teach(project, truth, start + 50, start + 100)
        assert_all_comes_back()
    assert project.status()["labelled"] == 300


@pytest.mark.parametrize("witness", ["the journal", "the damaged file"])
def test_what_cannot_come_back_is_counted(project, truth, large, witness):
    for start in (0, 100, 200):
        teach(project, truth, start, start + 100)
    if witness == "the journal":
        sorted(CHANGES.iterdir())[-2].write_bytes(b"damaged")
        FILE.unlink()
    else:
        for path in sorted(CHANGES.iterdir())[-2:]:
            path.unlink()
        in_a_viewer("DELETE FROM items WHERE position = 3")
    assert "changes: 2, answers: 200" in restore()
    assert project.status()["labelled"] == 100
    teach(project, truth, 100, 110)
    assert_all_comes_back()


@pytest.mark.parametrize("kind", ["audit", "hunt"])
def test_a_sheet_that_a_restore_has_lost_is_not_taken_for_an_ordinary_batch(project, truth, large, kind):
    lost = project.audit(20) if kind == "audit" else project.next(20, tag="bug")
    lost.assign(labels="bug").to_csv("lost.csv", index=False)
    shutil.rmtree(CHANGES)
    FILE.unlink()
    restore()
    with pytest.raises(InputError, match="an audit or a hunt"):
        project.teach("lost.csv")
    assert project.history().empty

    assert len(project.teach(project.audit(3).assign(labels="bug")).new) == 3
    assert len(project.teach("lost.csv", override=True).new) >= 17
    assert len(project.teach("lost.csv").unchanged) == 20


def test_with_no_witness_nothing_is_promised(project, truth, large):
    teach(project, truth, 0, 10)
    shutil.rmtree(CHANGES)
    FILE.unlink()
    assert "No record says" in restore()


def test_a_change_with_no_room_for_a_copy_is_saved_with_a_note_and_counted(project, truth, monkeypatch):
    def no_room(path):
        raise OSError("No space left on device")

    teach(project, truth, 0, 5)
    with monkeypatch.context() as patch:
        patch.setattr(journal, "replacing", no_room)
        patch.setattr(backups, "replacing", no_room)
        with pytest.warns(UserWarning, match="could not take a copy"):
            teach(project, truth, 5, 10)
    assert project.status()["labelled"] == 10
    FILE.unlink()
    assert "changes: 1" in restore()


def test_a_commit_that_failed_is_not_replayed(project, truth, monkeypatch):
    append = journal.append

    def append_and_fail(*arguments):
        append(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(journal, "append", append_and_fail)
        with pytest.raises(KeyboardInterrupt):
            teach(project, truth, 0, 5)
    assert_all_comes_back()


def test_the_entry_of_a_command_that_was_killed_before_its_commit_gives_way(project, truth):
    before = FILE.read_bytes()
    project.audit(100)
    FILE.write_bytes(before)  # as if it had never committed
    project.postpone(["t1"])
    assert_all_comes_back()


def test_a_file_that_is_cut_short_still_counts_the_loss(project, truth, large):
    teach(project, truth, 0, 20)
    shutil.rmtree(CHANGES)
    FILE.write_bytes(FILE.read_bytes()[:-5000])
    assert "changes: 1, answers: 20" in restore()


def test_a_project_that_was_damaged_before_its_migration_is_promised_nothing():
    shutil.copytree(STORED / "project_3", FOLDER)
    (FOLDER / "backups").mkdir()
    shutil.copy(FILE, FOLDER / "backups" / "2020-01-05T10-00-00.000000Z.sqlite")
    in_a_viewer("DELETE FROM items WHERE position = 3")
    assert "No record says" in restore()


def test_a_change_too_large_for_the_journal_is_copied_whole(project, monkeypatch):
    monkeypatch.setattr(checksums, "MOST_KEPT_BYTES", 100)
    project.audit(100)
    assert_all_comes_back()


def test_an_earlier_file_that_was_put_back_by_hand_goes_on_from_there(project, truth):
    before = FILE.read_bytes()
    for start in range(5):
        teach(project, truth, start, start + 1)
    FILE.write_bytes(before)
    project.audit(100)
    assert_all_comes_back()


def test_the_journal_stays_short(project, monkeypatch):
    monkeypatch.setattr(backups, "MOST_ENTRIES", 10)
    for _ in range(520):
        with transaction(FOLDER, write=True) as store:
            store.execute(CHECK)
    assert len(list(CHANGES.iterdir())) < 300
    assert_all_comes_back()


def test_copies_of_a_damaged_file_do_not_displace_the_whole_ones(project, truth):
    in_a_viewer("UPDATE items SET id = 'edited' WHERE position = 299")
    for start in range(5):
        teach(project, truth, start, start + 1)
    assert "Nothing was lost" in restore()
    assert project.status()["labelled"] == 5


def test_only_our_own_files_are_pruned(project, truth):
    names = ["2026-01-05 before merge.sqlite", "2026-01-05 z.sqlite", "9.sqlite", "changes/1.json.gz", ".mine.sqlite"]
    CHANGES.mkdir(exist_ok=True)
    paths = [FOLDER / "backups" / name for name in (*names, f".{'0' * 32}.sqlite")]
    for path in paths:
        shutil.copy(FILE, path)
        os.utime(path, (0, 0))
    for start in range(6):
        teach(project, truth, start, start + 1)
    assert_all_comes_back()
    assert [path.exists() for path in paths] == [True] * len(names) + [False]


@pytest.mark.parametrize("script", IN_A_VIEWER)
def test_a_viewer_does_no_damage(project, truth, script):
    teach(project, truth, 0, 10)
    in_a_viewer(script)
    teach(LabellingProject(FOLDER), truth, 10, 20)
    project.audit(100)
    assert {path.suffix for path in (FOLDER / "backups").iterdir()} == {"", ".sqlite"}
    assert_all_comes_back()
    in_a_viewer("UPDATE answers SET marks = '?' WHERE number = 1")
    with pytest.raises(InputError, match="damaged"):
        LabellingProject(FOLDER)


def test_a_viewer_that_stays_open_in_wal_mode(project, truth):
    with closing(sqlite3.connect(FILE, isolation_level=None)) as viewer:
        viewer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE mine AS SELECT * FROM items")
        teach(LabellingProject(FOLDER), truth, 0, 200)
        viewer.execute("DELETE FROM answers WHERE number = 1")
        assert "Nothing was lost" in restore()
        assert not Path("p/project.sqlite-wal").exists()
    assert LabellingProject(FOLDER).status()["labelled"] == 200


@pytest.mark.parametrize(
    "script", [*IN_A_VIEWER, "CREATE TABLE checks (mine)", "CREATE VIEW Checks AS SELECT * FROM answers"]
)
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_project_of_format_3_that_a_viewer_touched(script, is_edited):
    shutil.copytree(STORED / "project_3", FOLDER)
    in_a_viewer(script)
    if is_edited:
        in_a_viewer("UPDATE answers SET marks = '?' WHERE number = 1")
        with pytest.raises(InputError, match="damaged"):
            LabellingProject(FOLDER)
    else:
        LabellingProject(FOLDER).release()
        assert_all_comes_back()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_backup_of_an_older_format_is_restored_and_left_as_it_is(version):
    shutil.copytree(STORED / f"project_{version}", FOLDER)
    old = FILE.read_bytes()
    with transaction(FOLDER, write=True) as store:
        store.execute(CHECK)
    for path in backups_of(FOLDER):
        path.unlink()
    backup = FOLDER / "backups" / "2020-01-05T10-00-00.000000Z.sqlite"
    backup.write_bytes(old)
    assert_all_comes_back()
    assert backup.read_bytes() == old
