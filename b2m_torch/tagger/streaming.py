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
from pathlib import Path
from typing import Any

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
from b2m_torch.tagger.tables import PART_ROWS, TableJob, TaggedPart

Outcome = tuple[TaggedPart, list[str]]  # with its notes
Start = Callable[[Table, int], Callable[[], Outcome]]  # begins a part, and gives what waits for it
OWN = "\x1f"  # starts the names of a stored part's columns that are no part of the result
MOST_NOTES = 20
_ONE_AT_A_TIME = threading.Lock()  # a worker may have several threads, and a tokenizer is for one


def tag_file(job: TableJob, out: Path, stamp: object, scheduler: str | None = None) -> dict[str, Any]:
    """Write `out`, whole or not at all. Gives the number of `rows`, and `scores` if the file has true tags.

    A stored part is found by its own cells and by the `stamp`, which must change with all else that decides it.
    """
    check_table_path(out)
    if scheduler and job.ask:
        raise InputError("A teacher is asked from this machine alone, so it does not go with --scheduler.")
    stamp = version("b2m_torch"), stamp, job.new.labels, job.new.label_column, job.share
    with _parts_folder(out) as folder, showing(in_logs=True):
        files = list(_stored_parts(job, folder, stamp, scheduler))
        has_source = any(job.is_telling(pd.read_parquet(file, columns=["source"])) for file in files)
        truths, n_rows = list[np.ndarray](), 0
        for table in map(pd.read_parquet, files):
            n_rows += len(table)
            truths += [own.to_numpy()] if len((own := table.filter(like=OWN)).columns) else []

        def results() -> Iterator[pd.DataFrame]:
            for table in map(pd.read_parquet, files):
                yield table[[name for name in table if not name.startswith(OWN) and (has_source or name != "source")]]

        write_parts(results, out)
    job.tagger.note_evidence()
    if not truths:
        return {"rows": n_rows, "scores": None}
    y, given = np.hsplit(np.vstack(truths), 2)
    return {
        "rows": n_rows,
        "scores": scores(np.where(y < 0, np.float16("nan"), y), given == 1, job.tagger.scheme.names),
    }


def _stored_parts(job: TableJob, folder: Path, stamp: object, scheduler: str | None) -> Iterator[Path]:
    """Each part's file. All are written by the time that the last has been given."""
    parts, notes, n_read, n_reused = job.new.parts(job.tagger.layout), set[str](), 0, 0
    table: Table | None = (first := next(parts))
    under_way: deque[tuple[Path, Callable[[], Outcome], int]] = deque()
    with _workers(job.for_first(first), scheduler) as (start, n_at_once):
        while table is not None or under_way:
            if table is not None:
                yield (file := folder / f"{_digest(table, n_read, stamp)}.parquet")
                if file.exists():
                    n_reused += len(table.cells)
                else:
                    under_way.append((file, start(table, n_read), n_read + len(table.cells)))
                n_read += len(table.cells)
            if under_way and (table is None or len(under_way) >= n_at_once()):
                file, wait, n_done = under_way.popleft()
                part, own_notes = wait()
                _store(part, file)
                for message in [own for own in own_notes if own not in notes][: max(MOST_NOTES - len(notes), 0)]:
                    notes.add(message)
                    note(message)
                if n_done >= PART_ROWS:
                    report(f"Tagged {n_done:,} rows")
            table = next(parts, None)
    if n_reused:
        note(f"{n_reused:,} rows had been tagged by an earlier run, which this one has finished.")


@contextmanager
def _workers(job: TableJob, scheduler: str | None) -> Iterator[tuple[Start, Callable[[], int]]]:
    """And how many parts to have under way."""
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


@contextmanager
def _parts_folder(out: Path) -> Iterator[Path]:
    """It goes once the block has ended well, or if nothing is in it."""
    (folder := out.with_name(f".{out.name}.parts")).mkdir(parents=True, exist_ok=True)
    is_done = False
    try:
        with FileLock(folder / "lock", timeout=0):
            yield folder
        is_done = True
    except Timeout:
        raise InputError(f"Another command is writing {out}.") from None
    except BaseException:
        is_done = not any(folder.glob("[!.]*.parquet"))
        raise
    finally:
        if is_done:
            shutil.rmtree(folder, ignore_errors=True)
