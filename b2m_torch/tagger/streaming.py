"""Tagging a file of any length, part by part. Finished parts wait in a hidden folder, so a killed run goes on."""

import hashlib
import pickle
import shutil
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from b2m_torch._utils.cluster import client_of
from b2m_torch._utils.progress import report, showing, silenced
from b2m_torch.errors import DataWarning, InputError, note
from b2m_torch.evaluation.audit import scores
from b2m_torch.io.table import Table
from b2m_torch.io.writing import check_table_path, write_parts
from b2m_torch.storage.atomic import replacing
from b2m_torch.tagger.sampling import Sample
from b2m_torch.tagger.tables import PART_ROWS, TableJob, TaggedPart

Outcome = tuple[TaggedPart, list[str]]  # with its notes
Start = Callable[[Table, int], Callable[[], Outcome]]  # begins a part, and gives what waits for it
OWN = "\x1f"  # starts the names of a stored part's columns that are no part of the result
MOST_NOTES = 20
_ONE_AT_A_TIME = threading.Lock()  # a worker may have several threads, and a tokenizer is for one


class TaggedFile(NamedTuple):
    n_rows: int
    scores: dict[str, Any] | None  # if the file has true tags
    sample: Sample | None  # the features of some of the items that this run has tagged, if the job takes any


class _UnderWay(NamedTuple):
    file: Path
    wait: Callable[[], Outcome]
    n_read: int  # rows, up to this part's last


def tag_file(job: TableJob, out: Path, stamp: object, scheduler: str | None = None) -> TaggedFile:
    """Write `out`, whole or not at all.

    A stored part is found by its own cells and by the `stamp`, which must change with all else that decides it.
    """
    check_table_path(out)
    if scheduler and job.cascade:
        raise InputError("A teacher is asked from this machine alone, so it does not go with --scheduler.")
    asked = job.cascade and (job.cascade.teacher, job.cascade.share)
    stamp = version("b2m_torch"), stamp, job.new.labels, job.new.label_column, asked
    with _parts_folder(out) as folder, showing(in_logs=True):
        files, sample = _stored_parts(job, folder, stamp, scheduler)
        has_source, n_rows, truths = False, 0, []
        for table in map(pd.read_parquet, files):
            has_source = has_source or job.is_telling(table)
            n_rows += len(table)
            truth = table.filter(like=OWN)
            if len(truth.columns):
                truths.append(truth.to_numpy())

        def results() -> Iterator[pd.DataFrame]:
            for table in map(pd.read_parquet, files):
                yield table[[name for name in table if not name.startswith(OWN) and (has_source or name != "source")]]

        write_parts(results, out)
    job.tagger.note_evidence()
    if not truths:
        return TaggedFile(n_rows, None, sample)
    y, given = np.hsplit(np.vstack(truths), 2)
    y = np.where(y < 0, np.float16("nan"), y)
    return TaggedFile(n_rows, scores(y, given == 1, job.tagger.scheme.names), sample)


def _stored_parts(
    job: TableJob, folder: Path, stamp: object, scheduler: str | None
) -> tuple[list[Path], Sample | None]:
    """Tag and store each part that has no file yet. Gives all their files, and the sample of their features."""
    parts = job.new.parts(job.tagger.layout)
    first = next(parts)
    files, notes = list[Path](), set[str]()
    n_read = n_reused = 0
    sample: Sample | None = None
    under_way: deque[_UnderWay] = deque()

    def finish_one() -> None:
        nonlocal sample
        file, wait, n_done = under_way.popleft()
        part, own_notes = wait()
        _store(part, file)
        if job.sampling and part.sample:
            sample = job.sampling.joint(sample, part.sample)
        for message in own_notes:
            if message not in notes and len(notes) < MOST_NOTES:
                notes.add(message)
                note(message)
        if n_done >= PART_ROWS or len(files) > 1:  # long texts come in smaller parts
            report(f"Tagged {n_done:,} rows")

    with _workers(job.for_first(first), scheduler) as (start, n_at_once):
        for table in chain([first], parts):
            files.append(folder / f"{_digest(table, n_read, stamp)}.parquet")
            if files[-1].exists():
                n_reused += len(table.cells)
            else:
                under_way.append(_UnderWay(files[-1], start(table, n_read), n_read + len(table.cells)))
            n_read += len(table.cells)
            if under_way and len(under_way) >= n_at_once():
                finish_one()
        while under_way:
            finish_one()
    if n_reused:
        note(f"{n_reused:,} rows had been tagged by an earlier run, which this one has finished.")
    return files, sample


@contextmanager
def _workers(job: TableJob, scheduler: str | None) -> Iterator[tuple[Start, Callable[[], int]]]:
    """The way to start a part, and how many parts to have under way."""
    if scheduler is None:
        yield partial(partial, _tagged, job), lambda: 1
        return
    with client_of(scheduler) as client:
        held = client.submit(pickle.loads, pickle.dumps(job), pure=False)  # as a task, it outlives a worker
        yield lambda *part: client.submit(_tagged, held, *part, pure=False).result, lambda: 2 * len(client.nthreads())


def _tagged(job: TableJob, table: Table, start: int) -> Outcome:
    with _ONE_AT_A_TIME, warnings.catch_warnings(record=True, action="always") as caught, silenced():
        part = job(table, start)
    return part, list(dict.fromkeys(str(own.message) for own in caught or () if own.category is DataWarning))


def _store(part: TaggedPart, file: Path) -> None:
    table = part.table
    if not np.isnan(part.y).all():
        truth = np.hstack([np.nan_to_num(part.y, nan=-1), part.given]).astype(np.int8)
        table = table.join(pd.DataFrame(truth).add_prefix(OWN))
    with replacing(file) as draft:
        table.to_parquet(draft, index=False)


def _digest(table: Table, start: int, stamp: object) -> str:
    digest = hashlib.sha256(repr((stamp, start, table.names, str(table.folder.resolve()))).encode())
    digest.update(pd.util.hash_pandas_object(table.cells).to_numpy().tobytes())
    digest.update(b"" if table.embeddings is None else table.embeddings.tobytes())
    return digest.hexdigest()[:32]


def guesses_file(out: Path) -> Path:
    """Where a teacher's guesses wait, beside the parts, until `out` is written."""
    return out.with_name(f".{out.name}.parts") / "guesses.sqlite"


@contextmanager
def _parts_folder(out: Path) -> Iterator[Path]:
    """It goes once the block has ended well, or if nothing is in it."""
    (folder := guesses_file(out).parent).mkdir(parents=True, exist_ok=True)
    is_done = False
    try:
        with FileLock(folder / "lock", timeout=0):
            yield folder
        is_done = True
    except Timeout:
        raise InputError(f"Another command is writing {out}.") from None
    except BaseException:
        is_done = not any(folder.glob("[!.]*.parquet")) and not guesses_file(out).exists()
        raise
    finally:
        if is_done:
            shutil.rmtree(folder, ignore_errors=True)
