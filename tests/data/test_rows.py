import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from torch.utils.data import DataLoader

from b2m_torch import InputError
from b2m_torch.data.loaders import as_rows


@settings(deadline=None, derandomize=True)
@given(arrays(np.float64, (8, 3), elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.0, 0.1, 1e20])))
def test_keys_are_equal_exactly_for_copies_whatever_the_storage(x):
    keys = as_rows(x).keys
    assert ((keys[:, None] == keys) == (x[:, None] == x).all(2)).all()
    assert (as_rows(sparse.csc_matrix(x)).keys == keys).all()


def test_repeated_sparse_entries_are_summed_without_touching_the_original():
    x = sparse.csr_matrix(([1.0, 2.0], [1, 1], [0, 2]), shape=(1, 2))
    assert as_rows(x).keys == as_rows([[0, 3]]).keys
    assert x.nnz == 2


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[1, 2], [3]], "equal length"),
        (["some text"], "not text"),
        (np.ones((2, 2), complex), "real numbers"),
        (pd.DataFrame({"size": [1], "colour": ["red"]}), "column 'colour'"),
        (pd.DataFrame({"size": pd.array([1, None], "Int64")}), "row 1, column 'size' is NaN"),
        (sparse.csr_matrix([[0, 0], [0, np.inf]]), "row 1, column 1 is inf"),
        (np.ma.masked_equal([[1, 9]], 9), "column 1 is NaN"),
        (sparse.csr_matrix((1, 10**9)), "limit"),
        (DataLoader([]), "no batches"),
        (DataLoader([{"a": torch.ones(2), "b": torch.ones(2)}]), "Call them 'x' and 'y'"),
        (DataLoader([(torch.ones(2),) * 3]), "must be x"),
        (DataLoader([torch.ones(2), torch.ones(3)]), "differ in shape"),
    ],
)
def test_unusable_features_get_their_cause(x, message):
    with pytest.raises(InputError, match=message):
        as_rows(x)
