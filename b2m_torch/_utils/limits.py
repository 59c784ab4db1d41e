"""The sizes past which input is refused before anything is allocated."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from b2m_torch.errors import InputError

MAX_ROWS = 50_000_000
MAX_FEATURES = 2**24
MAX_LABELS = 20_000
MAX_FILE_BYTES = 16 * 2**30  # after decompression
LINE_BYTES = 100  # the least that a parsed line takes beside its text
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")  # cgroup v2 and v1


def check_size(*, rows: int = 0, features: int = 0, labels: int = 0) -> None:
    for count, limit, what, advice in (
        (rows, MAX_ROWS, "rows", "Take a sample of the rows"),
        (features, MAX_FEATURES, "features", "Hash the features, or drop the rare ones"),
        (labels, MAX_LABELS, "labels", "Keep the most frequent labels"),
    ):
        if count > limit:
            raise InputError(f"{count:,} {what} are more than the limit of {limit:,}. {advice}.")


def check_memory(n_bytes: float, job: str, advice: str) -> None:
    """Refuse a job that needs more memory than this process may have."""
    if n_bytes > (most := _most_memory()):
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and there are {most / 1e9:,.1f} GB. {advice}."
        )


@cache
def _most_memory() -> int:
    """The least of the machine's memory, a container's limit and what `ulimit -v` leaves."""
    limits = [psutil.virtual_memory().total]
    for file in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or "max"
            limits.append(int(Path(file).read_text()))
    if hasattr(psutil, "RLIMIT_AS") and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap - psutil.Process().memory_info().vms)
    return min(limits)


def check_file_size(n_bytes: int) -> None:
    """Refuse a file of `n_bytes` after decompression that is past the limit, or too large to hold."""
    if n_bytes > MAX_FILE_BYTES:
        raise InputError(
            f"The content is larger than the limit of {MAX_FILE_BYTES / 2**30:g} GiB. Take a sample of the rows."
        )
    check_memory(n_bytes, "Reading the file", "Take a sample of the rows")


def check_lines(n_lines: int, n_bytes: int) -> None:
    """Refuse a text file that has at least these, before any of it is parsed."""
    check_size(rows=n_lines)
    check_memory(n_bytes + LINE_BYTES * n_lines, f"Reading its first {n_lines:,} lines", "Take a sample of the rows")


def check_labels(rows: int, labels: int) -> None:
    """Refuse a dense float32 label matrix that is past the limits, or too large to hold."""
    check_size(rows=rows, labels=labels)
    check_memory(4 * rows * labels, "Holding the labels", "Take a sample of the rows, or keep the most frequent labels")
