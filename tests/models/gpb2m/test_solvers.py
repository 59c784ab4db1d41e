import pytest
import torch
from torch.distributions import MultivariateNormal, kl_divergence
from torch.testing import assert_close

from b2m_torch import InputError
from b2m_torch.models.gpb2m.solvers import DenseSolver, SpectralSolver

generator = torch.Generator().manual_seed(0)
POINTS = 3 * torch.rand(17, 3, generator=generator, dtype=torch.float64)
KERNEL = (-torch.cdist(POINTS, POINTS).square() / 2).exp()
GRAM, CROSS = KERNEL[:12, :12], KERNEL[12:, :12]
PRECISION = torch.rand(12, 2, generator=generator, dtype=torch.float64)
SHIFT = torch.randn(12, 2, generator=generator, dtype=torch.float64)
PRECISION[3, 0] = SHIFT[3, 0] = 0  # an unknown label
OFFSET, SCALE = torch.tensor([[-1.0, 0.5], [1.0, 20.0]], dtype=torch.float64)


def solved(solver, updates=1):
    solver.double().start(GRAM, OFFSET, SCALE)
    for _ in range(updates):
        solver.update(PRECISION, SHIFT)
    return solver


def test_dense_equals_the_formula_with_explicit_inverses():
    solver, kl = solved(DenseSolver()), []
    for c in range(2):
        # The joint posterior of the 12 labelled and 5 new rows, of which the new have no site.
        h, kappa = (torch.cat([sites[:, c], torch.zeros(5)]) for sites in (PRECISION, SHIFT))
        covariance = ((SCALE[c] * KERNEL).inverse() + h.diag()).inverse()
        mean = OFFSET[c] + covariance @ (kappa - h * OFFSET[c])
        assert_close(torch.cat([solver.mean, solver.mean_at(CROSS)])[:, c], mean)
        assert_close(torch.cat([solver.variance, solver.variance_at(CROSS, torch.ones(5))])[:, c], covariance.diag())
        prior = MultivariateNormal(OFFSET[c].expand(12), SCALE[c] * GRAM)
        kl.append(kl_divergence(MultivariateNormal(mean[:12], covariance[:12, :12]), prior))
    assert_close(solver.kl(), torch.stack(kl))


def test_spectral_means_equal_the_dense_ones_at_fixed_sites():
    dense, spectral = solved(DenseSolver()), solved(SpectralSolver(), updates=30)
    assert_close(spectral.mean, dense.mean)
    assert_close(spectral.mean_at(CROSS), dense.mean_at(CROSS))


def test_spectral_is_exact_when_all_rows_have_one_precision():
    dense, spectral = solved(DenseSolver(), 0), solved(SpectralSolver(), 0)
    for solver in (dense, spectral):
        solver.update(torch.full_like(SHIFT, 0.3), SHIFT)
    assert_close(spectral.variance, dense.variance)
    assert_close(spectral.variance_at(CROSS, torch.ones(5)), dense.variance_at(CROSS, torch.ones(5)))
    assert_close(spectral.kl(), dense.kl())


def test_inducing_rows_give_the_means_of_the_sparse_variational_formula():
    gram, cross, solver = GRAM[:5, :5], GRAM[:, :5], SpectralSolver().double()
    solver.start_with_inducing_rows(gram, cross, GRAM.diag(), OFFSET, SCALE)
    assert_close(solver.variance, SCALE.expand(12, 2))
    for _ in range(30):
        solver.update(PRECISION, SHIFT)
    for c, (h, kappa) in enumerate(zip(PRECISION.T, SHIFT.T, strict=True)):
        coefficients = (gram / SCALE[c] + cross.T @ h.diag() @ cross).inverse() @ cross.T @ (kappa - h * OFFSET[c])
        assert_close(solver.mean_at(KERNEL[:, :5])[:, c], OFFSET[c] + KERNEL[:, :5] @ coefficients)
    assert_close(solver.mean_at(cross), solver.mean)
    assert_close(solver.variance_at(cross, GRAM.diag()), solver.variance)


@pytest.mark.parametrize("solver", [DenseSolver(), SpectralSolver()])
def test_a_capped_step_moves_no_mean_further_than_the_cap(solver):
    solved(solver, 0).update(PRECISION, SHIFT, max_step=0.1)
    assert (solver.mean - OFFSET).abs().amax(0).tolist() == pytest.approx([0.1, 0.1])
    assert_close(solver.mean_at(GRAM), solver.mean)


@pytest.mark.parametrize("solver", [DenseSolver(), SpectralSolver()])
def test_a_problem_that_cannot_fit_is_refused(solver):
    with pytest.raises(InputError, match="GB of memory"):
        solver.check_fits(5_000_000, 5_000_000, 25)
