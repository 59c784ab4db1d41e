import bz2
import gzip

import numpy as np
import pytest

from b2m_torch._utils import limits
from b2m_torch.errors import InputError
from b2m_torch.items.datasets import read_dataset

SUFFIXES = ["arff", "csv", "svm", "txt", "jsonl", "xlsx", "parquet", "npz", "csv.gz", "arff.bz2"]
ROWS = b"f,tags\n" + b"5,a\n" * 1000


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("content", [b"", bytes(range(256)), b"PK\x03\x04 cut off", b"\n"], ids=len)
def test_unusable_content_gives_one_line_with_the_file(write, suffix, content):
    path = write(f"d.{suffix}", content)
    with pytest.raises(InputError) as caught:
        read_dataset(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", "f,tags\n1,é\n".encode("cp1252"), "not UTF-8"),
        ("d.csv.gz", gzip.compress(ROWS)[:-10], "cut off"),
        ("d.csv.bz2", bz2.compress(ROWS)[:-10], "cut off"),
        ("d.pkl", b"anything", "Unknown file type '.pkl'"),
    ],
    ids=["encoding", "gzip", "bzip2", "type"],
)
def test_the_cause_is_named(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write(name, content))


def test_what_is_not_a_file(tmp_path):
    for source, message in [(tmp_path, "folder"), (tmp_path / "d.csv", "No such file"), ("enrno", "mean 'enron'")]:
        with pytest.raises(InputError, match=message):
            read_dataset(source)


def test_the_size_limit_applies_after_decompression(write, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2000)
    np.savez_compressed(tmp_path / "d.npz", x=np.zeros((1000, 1)), y=np.zeros((1000, 1)))
    for path in (write("d.csv.gz", gzip.compress(ROWS)), tmp_path / "d.npz"):
        assert path.stat().st_size < 2000
        with pytest.raises(InputError, match="larger than the limit"):
            read_dataset(path)


def test_the_row_limit(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 999)
    with pytest.raises(InputError, match="1,001 rows are more than the limit of 999"):
        read_dataset(write("d.csv", ROWS))
