import math

import numpy as np
import pytest
import torch
from problems import topics
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA

from b2m_torch._utils.linalg import squared_lengths
from b2m_torch.data.rows import Rows
from b2m_torch.features.embedding import Embedding
from b2m_torch.features.hyperparameters import KernelHyperparameters
from b2m_torch.features.marginal_likelihood import log_evidence
from b2m_torch.features.relevance import keywords


def embedding_of(x, y=None):
    embedding, rows = Embedding().double(), Rows.checked(x)
    embedding.fit_pool(rows, KernelHyperparameters())
    if y is not None:
        embedding.fit_labels(rows[: len(y)], torch.tensor(y, dtype=torch.float64), KernelHyperparameters())
    return embedding, rows


@pytest.mark.parametrize("offset", [0, 1], ids=["counts", "table"])
def test_the_axes_are_the_pools_principal_axes_and_the_blocks_have_unit_length(offset):
    embedding, rows = embedding_of(topics(400, n_words=300)[0] + offset)
    exact = PCA(5, svd_solver="full").fit(embedding.principal_axes.features(rows)[0].to_dense()).components_
    axes = torch.zeros(300, 5, dtype=torch.float64).index_copy(
        0, embedding.principal_axes.axis_columns, embedding.principal_axes.axes[:, :5]
    )
    assert np.abs((exact * (axes / axes.norm(dim=0)).T.numpy()).sum(1)) == pytest.approx(1, abs=1e-3)
    points = embedding(rows)
    assert (squared_lengths(points.rows) + squared_lengths(points.others[:, :-1])).numpy() == pytest.approx(1)


def test_the_evidence_equals_the_best_gaussian_density():
    generator = torch.Generator().manual_seed(0)
    x, y = torch.randn(2, 8, 3, generator=generator, dtype=torch.float64)
    best = max(
        multivariate_normal(cov=amplitude * (x @ x.T + noise * torch.eye(8))).logpdf(y.T).mean()
        for noise in np.logspace(-2, 1.5, 15)
        for amplitude in np.logspace(-2.5, 2, 80)
    )
    assert log_evidence(x @ x.T, y) - 4 * (1 + math.log(2 * math.pi)) == pytest.approx(best, abs=0.01)


def test_only_measurements_that_matter_are_stretched():
    x = np.random.default_rng(0).normal(size=(200, 30))
    stretch = embedding_of(x, x[:, :2] > 0)[0].stretch
    assert stretch[:2].min() > 2 * stretch[2:].max()


def test_keywords_on_a_worked_example():
    # Word 0 is in 7 rows: 6 with the label and 1 where it is unknown. Word 1 is in rows without it. r = 1/8.
    y = torch.tensor([1.0] * 6 + [math.nan] + [0.0] * 42, dtype=torch.float64)[:, None]
    x = torch.stack([torch.arange(49) < 7, torch.arange(49) > 30], dim=1).double().to_sparse()
    r = (6 + 2 * 6.5 / 49) / 50
    odds = math.exp(-5) / 7 / r**6
    rise = math.log((6 + 2 * r) / (2 - 2 * r)) - math.log(r / (1 - r))
    ((columns, effects),) = keywords(x, [y], 2)
    assert columns[0, 0] == 0
    assert effects[:, 0].tolist() == pytest.approx([odds / (1 + odds) * rise, 0])
