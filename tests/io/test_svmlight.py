import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from b2m_torch.errors import DataWarning, InputError
from b2m_torch.items.datasets import read_dataset


@pytest.mark.parametrize("zero_based", [True, False])
def test_reads_what_scikit_learn_writes(tmp_path, zero_based):
    x, y = [[1.5, 0, 2], [0, 3, 0], [0, 0, 0], [4, 0, 0]], [[1, 0, 1], [0, 0, 0], [0, 0, 0], [0, 1, 0]]
    dump_svmlight_file(x, y, str(tmp_path / "d.txt"), multilabel=True, zero_based=zero_based, comment="made here")
    with pytest.warns(DataWarning, match="one space"):
        data = read_dataset(tmp_path / "d.txt")
    assert (data.x.toarray().tolist(), data.y.tolist()) == (x, y)


def test_the_header_gives_the_sizes(write):
    data = read_dataset(write("d.svm", "2 4 3\n1 2:5 1:1\n 1:2\n"))
    assert data.x.toarray().tolist() == [[0, 1, 5, 0], [0, 2, 0, 0]]
    assert data.y.tolist() == [[0, 1, 0], [0, 0, 0]]


def test_a_schema_fixes_the_first_index_and_the_width(write):
    schema = read_dataset(write("train.svm", "0,1 0:1 2:1\n")).schema
    with pytest.warns(DataWarning, match="outside 0 to 2"):
        data = read_dataset(write("new.svm", " 1:7 9:1\n"), schema=schema)
    assert data.x.toarray().tolist() == [[0, 7, 0]]
    np.testing.assert_array_equal(data.y, [[np.nan, np.nan]])
    assert read_dataset(write("test.svm", "1 1:7\n"), schema=schema).y.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1000000000 2\n0 1:1\n", "1,000,000,000 features"),
        ("0 99999999999:1\n", "features are more than the limit"),
        ("1000000000 1:1\n", "labels are more than the limit"),
        ("3 2 2\n0 1:1\n", "promises 3 rows"),
        ("1 2 2\n0 5:1\n", "promises 2 features"),
        ("0 1:1\n1 2:", "Row 2: '2:'"),
        ("0 1:1 1:2\n", "Row 1: '1:2'"),
        ("0 1:nan\n", "Row 1: '1:nan'"),
        ("-1 1:1\n", "Row 1: '-1'"),
    ],
)
def test_broken_files_name_the_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write("d.svm", text))
