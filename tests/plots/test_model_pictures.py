import numpy as np
import pytest
from problems import two_clusters

from b2m_torch import GPB2M, ActiveLearner, InputError, make_model, plot_model, synthetic_dataset
from b2m_torch.plots.model_summary import summarise


def test_the_summary_finds_the_profiles_and_correlations_of_two_clusters():
    x, y = two_clusters(300)
    summary = summarise(GPB2M(n_components=2, n_mixtures=1, label_wise=False).fit(x, y), x)
    by_side = [y[x[:, 0] > 0].mean(0), y[x[:, 0] < 0].mean(0)]  # the larger first
    assert np.allclose(summary.profiles, by_side, atol=0.03)
    assert np.allclose(summary.correlation, np.corrcoef(y.T), atol=0.1)
    assert np.abs(summary.residual_correlation - np.eye(4)).max() < 0.3


@pytest.mark.parametrize("model", ["b2m", "b2m_paper", "cbm"])
def test_the_plane_shows_the_score_by_which_the_learner_picks(model):
    data = synthetic_dataset(200)
    learner = ActiveLearner(data.x, 19, model=model)
    learner.teach(range(40), data.y[:40])
    scored = summarise(learner).scored
    best = data.x[learner.query(5 if model != "b2m" else 1)]
    assert np.isclose(best, scored[scored[:, 2].argmax(), :2]).all(1).any()
    assert list(plot_model(learner, label_names=data.label_names)) == ["components", "correlations", "plane"]


def test_a_model_that_is_no_mixture_has_correlations_only(documents):
    x, y = documents
    model = make_model("br_logistic").fit(x, y)
    assert list(plot_model(model, x)) == ["correlations"]
    with pytest.raises(InputError, match="Pass them as x"):
        plot_model(model)


def test_the_drawn_components_recombine_to_the_mean_probabilities():
    data = synthetic_dataset(200)
    model = GPB2M().fit(data.x[:80], data.y[:80])
    summary = summarise(model, data.x)
    assert summary.has_others
    assert np.allclose(summary.shares @ summary.profiles, model.predict_proba(data.x).mean(0), atol=1e-5)
