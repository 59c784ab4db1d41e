"""The one SQLite file that holds all that cannot be rebuilt: its tables, and transactions on it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from b2m_torch.errors import InputError, note
from b2m_torch.labelling.store import checksums, cut_guesses, guess_column, guessed_columns, journal, word_lists
from b2m_torch.labelling.store.queries import Store
from b2m_torch.storage.atomic import replacing
from b2m_torch.storage.versions import current_version, migrate

FILE_NAME, BACKUPS, NETWORK = "project.sqlite", "backups", "encoder.tuned"
BACKUP_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\.\d{6}Z(-(?P<revision>[1-9]\d*))?\.sqlite")
LOOK_EVERY = 100  # revisions, at whether the journal has grown long
PASSING = re.compile("SQLITE_(BUSY|LOCKED|FULL|IOERR|CANTOPEN|READONLY|NOMEM|PERM|TOOBIG)")  # no fault of the file
APPLICATION_ID = int.from_bytes(b"b2mp")
FIRST_WITH_CHECKSUM = 3  # of the format's versions
WAIT_SECONDS = 300  # for another command to finish
PAUSE_SECONDS = 0.2  # SQLite's own wait ignores Ctrl-C, so it is kept short
DURABLE = ("PRAGMA synchronous = EXTRA", "PRAGMA fullfsync = ON")  # so that a commit outlasts a power cut, on macOS too

# Tags keep their positions for good: one that is merged or removed stays, marked so. A column `marks` holds verdicts,
# one character for each tag: 1, 0 or ?. Tags past its end are unknown. A person is '' where no name was given.
# The page's handouts expire, and its lessons carry the id of their request, so that a repeated one is taken once.
# An answer on one tag has . for the tags that it leaves as they were, so that the answers before it can be undone.
# An action is what a person did on the page. Its `effects` are JSON, and it is undone if its `turns` are odd.
# An item's `removed` is 1 if a person removed it, and 2 if its adding was undone.
# `draws` has each item that an audit could have sampled: since which draw, its random rank, and whether it went out.
# `left_at` is the rank that the audit had reached when the item could no longer be drawn.
# A check asks about one tag, which stands for the stored tags in `parts`, of the item with that `key`. The item may be
# another file's. Its verdict is 1, 0, ? or, until it is answered, ''. No model learns from checks.
# A teacher is a name with the tags as it was told them. Its replies are found by a text's digest, and are learned from
# if they have an item. `scores` has a float32 for each tag. None of that is ever among the answers.
# Nor are a theme's `items`: int32 positions, which −1 and triples of an item, a start and an end may follow, for the
# passages that show it. A theme that was kept has a `tag`.
# `guesses` has a guess column's cells. What they say is among the replies, under negative numbers.
SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE tags (
    position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, description TEXT NOT NULL DEFAULT '', parent INTEGER,
    merged_into INTEGER, removed INTEGER NOT NULL DEFAULT 0, former_names TEXT NOT NULL DEFAULT '[]',
    group_name TEXT NOT NULL DEFAULT ''
);
CREATE TABLE items (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, cells TEXT NOT NULL, state TEXT NOT NULL DEFAULT '',
    removed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE vectors (item INTEGER PRIMARY KEY REFERENCES items, numbers BLOB NOT NULL);
CREATE TABLE guesses (item INTEGER PRIMARY KEY REFERENCES items, cell TEXT NOT NULL);
CREATE TABLE reviews (item INTEGER PRIMARY KEY REFERENCES items);
CREATE TABLE batches (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, path TEXT, n_labelled INTEGER NOT NULL,
    released INTEGER NOT NULL DEFAULT 0, kind TEXT NOT NULL DEFAULT 'informative', person TEXT NOT NULL DEFAULT '',
    last_answer INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE handouts (
    batch INTEGER NOT NULL REFERENCES batches, item INTEGER NOT NULL REFERENCES items, marks TEXT NOT NULL,
    forecasts BLOB, question INTEGER, expires REAL, PRIMARY KEY (item, batch)
);
CREATE TABLE lessons (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, path TEXT, digest TEXT, said TEXT NOT NULL,
    n_blank INTEGER NOT NULL, place TEXT, person TEXT NOT NULL DEFAULT '', request TEXT,
    undone INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE answers (
    number INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items, lesson INTEGER NOT NULL REFERENCES lessons,
    marks TEXT NOT NULL, settles INTEGER NOT NULL DEFAULT 0, partial INTEGER NOT NULL DEFAULT 0,
    unaware INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE draws (
    item INTEGER PRIMARY KEY REFERENCES items, cohort INTEGER NOT NULL, rank REAL NOT NULL, drawn INTEGER NOT NULL,
    left_at REAL
);
CREATE TABLE checks (
    number INTEGER PRIMARY KEY, key INTEGER NOT NULL, item_id TEXT NOT NULL, is_own INTEGER NOT NULL,
    parts TEXT NOT NULL, probability REAL NOT NULL, sheet INTEGER, is_out INTEGER NOT NULL, verdict TEXT NOT NULL,
    person TEXT NOT NULL, time TEXT NOT NULL, request TEXT, replaced TEXT NOT NULL DEFAULT ''
);
CREATE TABLE teachers (
    number INTEGER PRIMARY KEY, name TEXT NOT NULL, tags TEXT NOT NULL, calls INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0, items INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE replies (
    number INTEGER PRIMARY KEY, teacher INTEGER NOT NULL, digest INTEGER NOT NULL, item INTEGER, scores BLOB, gap TEXT
);
CREATE TABLE examples (number INTEGER PRIMARY KEY, teacher INTEGER NOT NULL, tag INTEGER, text TEXT, scores BLOB);
CREATE TABLE themes (
    number INTEGER PRIMARY KEY, name TEXT NOT NULL, description TEXT NOT NULL, items BLOB NOT NULL,
    state TEXT NOT NULL, tag INTEGER
);
CREATE TABLE tag_changes (number INTEGER PRIMARY KEY, tags_before TEXT NOT NULL);
CREATE TABLE actions (
    number INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, person TEXT NOT NULL, kind TEXT NOT NULL,
    words TEXT NOT NULL, item INTEGER, time TEXT NOT NULL, turns INTEGER NOT NULL, effects TEXT NOT NULL
);
CREATE TABLE checksum (value INTEGER NOT NULL, revision INTEGER NOT NULL, objects TEXT NOT NULL);
CREATE INDEX draws_by_rank ON draws (rank);
CREATE INDEX answers_by_item ON answers (item);
CREATE INDEX answers_by_lesson ON answers (lesson);
CREATE INDEX handouts_by_batch ON handouts (batch);
CREATE INDEX items_by_state ON items (state) WHERE state != '';
CREATE INDEX removed_items ON items (removed) WHERE removed;
CREATE UNIQUE INDEX lessons_by_request ON lessons (request);
"""
OBJECTS = re.findall(r"CREATE (?:TABLE|INDEX|UNIQUE INDEX) (\w+)", SCHEMA)  # what the checksum covers


class StoreError(InputError):
    """The file could not be read or written, so the same request may work later."""


class Damaged(StoreError):
    """The file is not as it was written."""


def _damaged(path: Path, cause: object) -> Damaged:
    advice = "b2m restore puts the latest whole backup in its place" if backups_of(path.parent) else "It has no backup"
    return Damaged(f"{path} is damaged ({' '.join(str(cause).split())[:200]}). Nothing was changed. {advice}.")


def backups_of(folder: Path) -> list[Path]:
    """The backups that b2m_torch wrote, the latest first. Other files in their folder are the user's."""
    paths = (folder / BACKUPS).glob("*.sqlite")
    return sorted((path for path in paths if BACKUP_NAME.fullmatch(path.name)), reverse=True)


def revision_of(backup: Path) -> int:
    """The revision in a backup's name, or 0 for a backup of a format that had none."""
    match = BACKUP_NAME.fullmatch(backup.name)
    return int(match["revision"] or 0) if match else 0


def project_file(folder: Path) -> Path:
    """The path of a project's file, which must exist."""
    if not (path := folder / FILE_NAME).is_file():
        if backups_of(folder):
            raise _damaged(path, "it is missing")
        raise InputError(f"{folder} is not a labelling project: it has no {FILE_NAME}. Make one with b2m init.")
    return path


@contextmanager
def transaction(folder: Path, *, write: bool = False, verify: bool = False) -> Iterator[Store]:
    """Commits if the block ends without an error. Writers take turns. To `verify` reads the whole file first.

    What is committed can be restored: it is in the journal, or else a backup is made before this returns.
    """
    from b2m_torch.labelling.store import backups  # which opens its files through this module

    is_changed = False
    is_in_journal = True
    try:
        with opened(project_file(folder), write=write, verify=verify) as connection:
            watched = checksums.Watched(connection) if write else None
            store = Store(watched or connection, folder)
            yield store
            if watched:
                if watched.written & guess_column.SOURCES:
                    guess_column.keep_current(store)
                is_changed = watched.finish()
                if is_changed:
                    is_in_journal = journal.append(folder, connection, watched.rows)
            if not is_changed and not verify:
                return
            revision = checksums.state_of(connection).revision
    except BaseException:
        if is_changed:
            _forget_uncommitted(folder)
        raise
    if not is_in_journal:
        if not backups.back_up_now(folder):
            note(f"The change is saved, but {folder / BACKUPS} could not take a copy of it. Is the disk full?")
    elif (verify or revision % LOOK_EVERY == 0) and not backups.is_covered(folder, revision):
        backups.back_up_now(folder)


def _forget_uncommitted(folder: Path) -> None:
    """After a commit has failed, drop its entry in the journal, so that no restore brings it about."""
    with suppress(OSError, InputError), opened(folder / FILE_NAME, write=True) as connection:
        journal.forget_after(folder, checksums.state_of(connection).revision)


@contextmanager
def opened(path: Path, *, write: bool = False, verify: bool = False) -> Iterator[sqlite3.Connection]:
    """A transaction on a project's file or on a backup, in today's format."""
    with connected(path) as connection:
        _begin(connection, write=write)
        if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise _damaged(path, "or it was not written by b2m_torch")
        if _version(connection) != current_version("project"):
            _upgrade(path, connection)
            _begin(connection, write=write)
        if verify and (fault := checksums.broken_structure(connection, path) or checksums.changed_content(connection)):
            raise _damaged(path, fault)
        yield connection
        connection.execute("COMMIT")


def _begin(connection: sqlite3.Connection, *, write: bool) -> None:
    """Take the lock now, so that no later statement has to wait for it."""
    for attempt in count():
        try:
            for pragma in (
                *DURABLE,
                "PRAGMA temp_store = MEMORY",
            ):  # these read the schema, so they too have to wait for a writer
                connection.execute(pragma)
            connection.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
            _version(connection)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or attempt * PAUSE_SECONDS > WAIT_SECONDS:
                raise
            connection.rollback()
        if attempt == 5:
            note("Waiting for another command to finish with this project.")


def _version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def _upgrade(path: Path, connection: sqlite3.Connection) -> None:
    """In a transaction of its own, so that a kill leaves the old version whole. Another command may have been first."""
    connection.execute("ROLLBACK")
    _begin(connection, write=True)
    if fault := checksums.broken_structure(connection, path):
        raise _damaged(path, fault)
    if _version(connection) != current_version("project"):
        has_checksum = FIRST_WITH_CHECKSUM <= _version(connection) < current_version("project")
        check = checksums.changed_content_3 if _version(connection) == 3 else checksums.changed_content
        if has_checksum and (fault := check(connection)):  # a new one would hide the damage
            raise _damaged(path, fault)
        migrate(path, "project", _version(connection), connection)
        word_lists.take_out(Store(connection, path.parent))
        cut_guesses.outdate(Store(connection, path.parent))  # by the columns that were sent then
        guessed_columns.choose_again(Store(connection, path.parent))
        guess_column.keep_current(Store(connection, path.parent))
        connection.execute(f"PRAGMA user_version = {current_version('project')}")
        checksums.record(connection, OBJECTS)
    connection.execute("COMMIT")


@contextmanager
def new_database(folder: Path, settings: dict[str, Any]) -> Iterator[Store]:
    """The file appears once the block has ended without an error."""
    with replacing(folder / FILE_NAME, overwrite=False) as draft, connected(draft) as connection:
        header = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {current_version('project')};"
        connection.executescript(f"PRAGMA journal_mode = MEMORY; BEGIN; {header} {SCHEMA}")
        store = Store(connection, folder)
        store.change_settings(**settings)
        yield store
        guess_column.keep_current(store)
        checksums.record(connection, OBJECTS)
        connection.execute("COMMIT")


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=PAUSE_SECONDS, isolation_level=None)) as connection:
            yield connection
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote damaged bytes
        if not isinstance(error, sqlite3.ProgrammingError) and not PASSING.match(
            getattr(error, "sqlite_errorname", "")
        ):
            raise _damaged(path, error) from error
        advice = " Is the disk full?" if "I/O" in str(error) else ""
        raise StoreError(f"{path.parent / FILE_NAME}: {error}. Nothing was changed.{advice}") from error
