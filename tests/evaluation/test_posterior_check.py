import numpy as np
import pytest
from problems import topics, two_clusters

from b2m_torch import GPB2M, DataWarning, InputError, check_posterior
from b2m_torch.models.default.one_vs_rest import OneVsRest
from b2m_torch.models.gpb2m.auxiliary import AuxiliaryVariables
from b2m_torch.models.gpb2m.mixture import BernoulliMixture

TOLERANCE = 0.09  # on the largest difference in probability; the augmented bound is loose, so some bias is expected
NEW_ROWS = np.linspace(-2, 2, 9)[:, None]


def fitted(seed, **options):
    return GPB2M.paper(n_components=2, rho=0, max_sweeps=100, **options).fit(*two_clusters(24, seed))


@pytest.fixture(scope="module", params=[0, 1])
def case(request):
    return request.param, check_posterior(fitted(request.param), NEW_ROWS, n_samples=200)


def distance(case, **options):
    seed, check = case
    return (fitted(seed, **options).predict_proba(NEW_ROWS) - check.sampled).abs().max()


def test_nuts_agrees_with_both_solvers(case):
    assert case[1].mean_difference < case[1].max_difference < TOLERANCE
    assert case[1].has_converged
    assert distance(case, solver="spectral") < TOLERANCE


def test_a_shift_without_the_poisson_term_fails(case, monkeypatch):
    sites = AuxiliaryVariables.sites
    monkeypatch.setattr(AuxiliaryVariables, "sites", lambda self, phi: (sites(self, phi)[0], phi / 2))
    assert distance(case) > TOLERANCE


def test_equation_45_as_printed_fails(case, monkeypatch):
    def present_labels_only(self, y):
        return y @ (self.a.digamma() - (self.a + self.b).digamma()).T

    monkeypatch.setattr(BernoulliMixture, "expected_log_likelihood", present_labels_only)
    assert distance(case) > TOLERANCE


def test_a_large_problem_is_refused():
    x, y = topics(200)
    with pytest.raises(InputError, match="small problems"):
        check_posterior(GPB2M.paper(rho=0, max_sweeps=1).fit(x, y), x)


def test_nuts_agrees_with_the_default_and_not_with_sites_that_ignore_the_targets(monkeypatch):
    def default():
        return GPB2M(n_components=2, n_mixtures=2).fit(*two_clusters(24))

    check = check_posterior(default(), NEW_ROWS, n_samples=100)
    assert check.mean_difference < 0.05  # it predicts at the mode, so single cells can be further off
    sites = OneVsRest.sites_at
    monkeypatch.setattr(OneVsRest, "sites_at", staticmethod(lambda m, targets: sites(m, (targets + 0.5) / 2)))
    assert (default().predict_proba(NEW_ROWS) - check.sampled).abs().mean() > 0.05


def test_the_gap_after_pruning_closes_once_the_gate_is_fitted_to_the_components_that_are_left():
    x = np.repeat([[-2.0, -2], [2, 2]], 15, axis=0) + np.random.default_rng(0).normal(0, 0.3, (30, 2))
    y = np.repeat([[1, 1, 0, 0], [0, 0, 1, 1]], 15, axis=0)
    model = GPB2M.paper(warm_start=True).fit(x, y)
    check = check_posterior(model, x[::10], n_samples=100)
    assert (model.fit(x, y).predict_proba(x[::10]) - check.sampled).abs().max() < TOLERANCE < check.max_difference


def test_a_short_run_says_that_it_has_not_converged_and_a_stream_needs_its_rows():
    x, y = two_clusters(24)
    model = GPB2M(n_components=2, n_mixtures=1, n_inducing=12).partial_fit(x[::2], y[::2]).partial_fit(x[1::2], y[1::2])
    with pytest.raises(InputError, match="labelled="):
        check_posterior(model, NEW_ROWS)
    with pytest.warns(DataWarning, match="has not converged"):
        check = check_posterior(model, NEW_ROWS, labelled=(x, y), n_samples=10)
    assert (check.r_hat.shape, check.has_converged, check.mean_difference < 0.1) == ((9, 4), False, True)
