import numpy as np
import pytest
from scipy import sparse

from b2m_torch.errors import InputError
from b2m_torch.items.datasets import read_dataset

X, Y = [[1.0, 0], [0, 2]], [[1, 0], [np.nan, 1]]


@pytest.fixture
def save(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "d.npz", **arrays)
        return tmp_path / "d.npz"

    return save


def test_arrays_and_names(save):
    data = read_dataset(save(X=X, Y=Y, label_names=["a", "b"], ids=["007", "8"]))
    assert (data.x.tolist(), data.label_names, data.ids) == (X, ["a", "b"], ["007", "8"])
    np.testing.assert_array_equal(data.y, Y)


def test_a_schema_aligns_labels_and_checks_the_width(save):
    schema = read_dataset(save(x=X, y=Y, label_names=["a", "b"])).schema
    swapped = read_dataset(save(x=X, y=Y, label_names=["b", "a"]), schema=schema)
    np.testing.assert_array_equal(swapped.y, np.fliplr(Y))
    np.testing.assert_array_equal(read_dataset(save(x=X), schema=schema).y, np.full((2, 2), np.nan))
    with pytest.raises(InputError, match="3 columns"):
        read_dataset(save(x=np.eye(3)), schema=schema)


def test_a_scipy_matrix_stays_sparse(tmp_path, save):
    sparse.save_npz(tmp_path / "x.npz", sparse.csr_matrix(X))
    with np.load(tmp_path / "x.npz") as parts:
        assert read_dataset(save(**parts, y=Y)).x.toarray().tolist() == X


def test_nothing_is_unpickled(tmp_path, save):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    with pytest.raises(InputError, match="Python objects"):
        read_dataset(save(x=np.array([[Trap()]]), y=[[1]]))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X}, "no array y"),
        ({"y": Y}, "no array x"),
        ({"x": Y, "y": Y}, r"x\[1, 0\] = nan"),
        ({"x": X, "y": X}, r"y\[1, 1\] = 2"),
        ({"x": X, "y": [0, 1]}, "y must be a matrix"),
        ({"data": [1], "indices": [5], "indptr": [0, 1], "shape": [1, 2], "y": [[1]]}, "damaged"),
        ({"data": [1], "indices": [5], "indptr": [0, 1], "shape": [1, 10**9], "y": [[1]]}, "limit"),
    ],
)
def test_broken_archives_name_the_cause(save, arrays, message):
    with pytest.raises(InputError, match=message):
        read_dataset(save(**arrays))
