"""Killed commands, full disks, commands that run at once, and stored projects."""

import json
import shutil
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from warm import cold, warm

from b2m_torch import GPB2M, LabellingProject
from b2m_torch.errors import InputError
from b2m_torch.labelling.store.database import transaction

STORED = Path(__file__).parent.parent / "stored"

# SQLite reports each statement before it runs. A cache of one page makes it write to the file before the commit.
KILL_AT_STATEMENT = """
import os, sqlite3
connect = sqlite3.connect
def connect_and_watch(*arguments, **options):
    connection, seen = connect(*arguments, **options), []
    connection.execute("PRAGMA cache_size = 1")
    def watch(statement):
        if statement.startswith("INSERT INTO answers") or (seen and statement == "COMMIT"):
            seen.append(statement)
        if len(seen) == {number}:
            os.kill(os.getpid(), 9)
    connection.set_trace_callback(watch)
    return connection
sqlite3.connect = connect_and_watch
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


def start(line, prelude="", launch=warm):
    return launch(f"{prelude}\nfrom b2m_torch.cli import main; main({line.split()})")


def finish(process):
    error = process.communicate()[1]
    return process.returncode, error


def rows(numbers, labels="bug"):
    return "item_id,labels\n" + "".join(f"t{number},{labels}\n" for number in numbers)


@pytest.mark.parametrize("number", [100, 200, 299], ids=["in the first sheet", "in the second", "before the commit"])
def test_a_killed_teach_applies_nothing_and_can_be_repeated(project, sheet, answers, number):
    project.teach({"t0": ["billing"], "t1": []})
    files = sheet(rows(range(2, 150)), "a.csv"), sheet(rows(range(150, 300)), "b.csv")
    assert finish(start("teach p a.csv b.csv", KILL_AT_STATEMENT.format(number=number)))[0] == -signal.SIGKILL
    assert answers(project) == {"t0": "billing", "t1": "none"}
    assert len(project.teach(*files).new) == 298


@pytest.mark.parametrize("room", [0, 1], ids=["for no journal", "for the journal alone"])
def test_a_full_disk_is_reported_and_loses_nothing(project, sheet, answers, room):
    project.teach({"t0": ["billing"]})
    sheet(rows(range(1, 300)))
    size = room * Path("p/project.sqlite").stat().st_size
    status, error = finish(start("teach p sheet.csv", FULL_DISK.format(size=size)))
    assert (status, error.count("\n")) == (1, 1)
    assert "Nothing was changed" in error
    assert answers(project) == {"t0": "billing"}


def test_a_batch_that_cannot_be_written_is_not_out(project):
    Path("file").touch()
    with pytest.raises((InputError, OSError)):
        project.next(5, "file/batch.csv")
    assert (project.status()["out"], project.status()["batches"]) == (0, [])


def test_commands_at_once_take_turns(project, sheet, answers):
    sheet(rows(range(100)), "a.csv"), sheet(rows(range(100, 200), "billing"), "b.csv")
    lines = "teach p a.csv", "teach p b.csv", "next p --out c.csv", "next p --out d.csv"
    with closing(sqlite3.connect("p/project.sqlite", isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")  # so that the commands pile up
        processes = [start(line) for line in lines]
        with pytest.raises(subprocess.TimeoutExpired):
            processes[0].wait(4)
    results = [finish(process) for process in processes]
    assert {status for status, _ in results} == {0}
    assert {error for _, error in results} <= {"", "Note: Waiting for another command to finish with this project.\n"}
    assert answers(project) == {f"t{number}": "bug" if number < 100 else "billing" for number in range(200)}
    assert pd.concat(map(pd.read_csv, ["c.csv", "d.csv"]))["item_id"].nunique() == 50


def test_teach_and_a_status_of_few_answers_do_without_the_model(project, sheet):
    sheet(rows(range(15)), "few.csv"), sheet(rows(range(30)))
    for line in ("teach p few.csv", "status p", "teach p sheet.csv"):
        assert finish(start(line, "import sys; sys.modules['b2m_torch.models'] = None")) == (0, "")


def test_a_project_of_a_later_release_is_refused(project):
    with closing(sqlite3.connect("p/project.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="99"):
        project.status()


@pytest.mark.parametrize("content", [b"", b"not a database, but long enough to be looked at" * 9])
def test_another_file_is_no_project(project, content):
    Path("p/project.sqlite").write_bytes(content)
    with pytest.raises(InputError, match=r"project\.sqlite"):
        LabellingProject("p")


def test_a_project_of_format_1_opens_whole():
    project = LabellingProject(shutil.copytree(STORED / "project_1", "p"))
    expected = json.loads(Path("p/expected.json").read_text())
    status = project.status()
    assert {name: status[name] for name in ("pool", "labelled", "out", "tags")} == expected["counts"]
    assert project.history()[["item_id", "labels", "current"]].to_numpy().tolist() == expected["history"]
    assert status["quality"]["log_loss"]["value"] == pytest.approx(expected["log_loss"])
    assert set(project.next(5)["item_id"]).isdisjoint(project.history()["item_id"])
    assert len(project.predict()) == status["pool"]


def test_a_project_of_format_2_opens_whole():
    project = LabellingProject(shutil.copytree(STORED / "project_2", "p"))
    expected = json.loads(Path("p/expected.json").read_text())
    assert project.status().items() >= expected["counts"].items()
    assert project.history().drop(columns="file").to_numpy().tolist() == expected["history"]
    assert project.tags().drop(columns="group").to_numpy().tolist() == expected["tags"]
    assert len(project.predict()) == expected["counts"]["pool"]
    project.remove_items(expected["removed"], restore=True)
    assert project.status().items() >= expected["restored"].items()


def test_a_wait_says_so_and_obeys_an_interrupt(project, sheet):
    sheet(rows(range(3)))
    with closing(sqlite3.connect("p/project.sqlite", isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        process = start("teach p sheet.csv", "import signal; signal.signal(2, signal.default_int_handler)", cold)
        assert "Waiting" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert finish(process)[0] == 130


@pytest.mark.parametrize("line", ["status p", "teach p sheet.csv"])
def test_a_command_waits_for_a_slow_writer(project, sheet, line):
    sheet(rows(range(3)))
    with transaction(project.folder, write=True):
        process = start(line)
        assert "Waiting" in process.stderr.readline()
    assert finish(process)[0] == 0


def test_next_fits_and_picks_without_the_lock(project, truth, monkeypatch):
    project.teach(dict(list(truth.items())[:9]))
    fit, path, sizes = GPB2M.fit, project.folder.resolve() / "project.sqlite", []

    def fit_beside_a_writer(model, x, y, **options):
        if threading.current_thread() is threading.main_thread():
            with closing(sqlite3.connect(path, timeout=0)) as other:
                other.execute("BEGIN EXCLUSIVE")
            sizes.append(len(y))
        return fit(model, x, y, **options)

    monkeypatch.setattr(GPB2M, "fit", fit_beside_a_writer)
    assert (len(project.next(3)), 9 in sizes) == (3, True)


def test_the_sheet_of_a_killed_next_does_not_block_the_retry(project):
    before = Path("p/project.sqlite").read_bytes()
    project.next(3, "batch.xlsx")
    with pytest.raises(InputError, match="there already"):
        project.next(3, "batch.xlsx")
    Path("p/project.sqlite").write_bytes(before)  # as if it had never committed
    assert project.next(3, "batch.xlsx").attrs["batch"] == 1


def test_add_takes_tags_and_items_or_neither(b2m, project, sheet):
    sheet("id,text,labels\nt0,another text,spam\n", "bad.csv"), sheet("id,text,labels\nn,a new text,spam\n", "good.csv")
    assert b2m("add p --labels spam --pool bad.csv")[0] == 1
    assert "spam" not in project.status()["tags"]
    assert b2m("add p --labels spam --pool good.csv")[0] == 0
    assert project.status()["tags"]["spam"]["yes"] == 1


def test_a_full_disk_for_the_cache_costs_only_time_and_output_is_utf_8_anywhere(project, monkeypatch):
    project.add_tags(["請求\x1b[2J"])
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert finish(start("next p -n 2 --out batch.csv", FULL_DISK.format(size=10**6), cold)) == (0, "")
    output = start("status p", launch=cold).communicate()[0]
    assert ("請求" in output, "\x1b" in output) == (True, False)


WRITING_COMMANDS = [
    "audit p -n 5 --out audit.csv",
    "next p -n 5 --tag bug --by someone --out hunt.csv",
    "review p -n 2 --out review.csv",
    "tags p --rename bug fault",
    "tags p --merge bug,billing --into both",
    "remove p t1 t2",
    "postpone p t30",
]
KILL_BEFORE_COMMIT = KILL_AT_STATEMENT.replace(
    'statement.startswith("INSERT INTO answers")', 'statement == "BEGIN EXCLUSIVE"'
)


def content():
    with closing(sqlite3.connect("p/project.sqlite")) as connection:
        return list(connection.iterdump())


@pytest.mark.parametrize("line", WRITING_COMMANDS)
def test_a_kill_or_a_full_disk_changes_nothing_and_the_command_can_be_repeated(b2m, project, truth, line):
    project.teach(dict(list(truth.items())[:20]))
    before = content()
    full = start(line, FULL_DISK.format(size=0))
    status, error = finish(full)
    assert (status, "Traceback" in error, content()) == (1, False, before)
    assert (finish(start(line, KILL_BEFORE_COMMIT.format(number=2)))[0], content()) == (-signal.SIGKILL, before)
    assert b2m(line.replace(".csv", "2.csv"))[0] == 0
    assert content() != before


def test_an_export_to_a_full_disk_leaves_the_last_one(project, truth):
    project.teach(truth)
    project.export("answers.jsonl")
    before = Path("answers.jsonl").read_bytes()
    assert finish(start("export p --out answers.jsonl", FULL_DISK.format(size=1000)))[0] == 1
    assert Path("answers.jsonl").read_bytes() == before


def test_changes_to_tags_and_items_at_once_all_arrive(project, truth):
    project.teach(dict(list(truth.items())[:20]))
    lines = [line for line in WRITING_COMMANDS if "bug" not in line] + ["tags p --rename bug fault"]
    lines += ["tags p --describe billing Invoices", "next p -n 5 --out next.csv"]
    assert {status for status, _ in map(finish, [start(line) for line in lines])} == {0}
    status, tags = project.status(), project.tags().set_index("tag")
    assert (status["removed"], status["out"], "fault" in tags.index) == (2, 10, True)
    assert tags.at["billing", "description"] == "Invoices"


def test_a_kill_during_the_migration_loses_nothing():
    shutil.copytree(STORED / "project_1", "p")
    before = content()
    assert (finish(start("status p", KILL_BEFORE_COMMIT.format(number=2)))[0], content()) == (-signal.SIGKILL, before)
    assert LabellingProject("p").status()["out"] == json.loads(Path("p/expected.json").read_text())["counts"]["out"]
