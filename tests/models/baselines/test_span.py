import numpy as np
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close

from b2m_torch.models.baselines.span import Span
from b2m_torch.registry.names import make_model


@pytest.mark.parametrize("storage", [torch.Tensor.to_dense, torch.Tensor.to_sparse])
def test_coordinates_keep_inner_products_with_the_centred_rows(documents, storage):
    x = torch.tensor(documents[0][[*range(10), 0, 1, *range(10, 20)]])
    span, centred = Span().double(), x - x[:12].mean(0)
    coordinates = span.fit(storage(x[:12]))
    assert coordinates.shape == (12, 9)  # ten different rows, less their centre
    assert_close(span(storage(x)) @ coordinates.T, centred @ centred[:12].T)


@pytest.mark.parametrize("name", ["cbm", "mogp", "miml"])
def test_a_million_empty_columns_change_nothing(documents, name):
    x, y = sparse.csr_matrix(documents[0][:40]), documents[1][:30]
    wide = sparse.hstack([sparse.csr_matrix((40, 10**6)), x], format="csr")
    p, wide_p = (make_model(name, features="counts").fit(rows[:30], y).predict_proba(rows) for rows in (x, wide))
    assert np.allclose(p, wide_p, atol=1e-4)
