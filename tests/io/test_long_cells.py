import pandas as pd
import pytest

from b2m_torch.errors import DataWarning
from b2m_torch.io import files
from b2m_torch.io.cells import cell_parts, read_cells
from b2m_torch.io.files import GUESSED, ReadOptions
from b2m_torch.io.writing import write_table


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_a_text_of_a_million_characters_is_read_whole(tmp_path, suffix):
    texts = ['One line, with "marks"; and more.\n\f' * 29_000 + "The end.", "A short one."]
    write_table(pd.DataFrame({"id": ["a", "b"], "text": texts, "labels": "x"}), path := tmp_path / f"long{suffix}")
    assert read_cells(path, GUESSED)["text"].tolist() == texts


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_long_texts_come_in_parts_of_bounded_length(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(files, "PART_CHARACTERS", 5000)
    texts = [f"Text {number:02}. " + "Some words. " * 82 + "The end" for number in range(23)]
    write_table(pd.DataFrame({"id": range(23), "text": texts}), path := tmp_path / f"long{suffix}")
    parts = list(cell_parts(path, ReadOptions(part_rows=5000)))
    assert [len(part) for part in parts] == [5, 5, 5, 5, 3]
    assert pd.concat(parts).equals(read_cells(path, GUESSED))


def test_a_workbook_says_that_it_cuts_a_text_when_written_and_when_read(tmp_path):
    with pytest.warns(DataWarning, match="longer texts are cut"):
        write_table(pd.DataFrame({"text": ["Short", "A page.\f" * 5000]}), tmp_path / "long.xlsx")
    with pytest.warns(DataWarning, match="Row 3, column 'text'.*may be cut off"):
        assert read_cells(tmp_path / "long.xlsx", GUESSED)["text"][3].endswith("…")
