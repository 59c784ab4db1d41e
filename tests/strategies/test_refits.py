import numpy as np
import pytest

from b2m_torch import ActiveLearner
from b2m_torch.models.base import Model


@pytest.mark.parametrize("name", ["adaptive", "besra"])
def test_a_strategys_refits_keep_the_groups(name, monkeypatch):
    generator = np.random.default_rng(0)
    x, y = generator.normal(size=(60, 4)), np.eye(3)[generator.integers(3, size=60)]
    learner = ActiveLearner(x, 3, strategy=name, groups=[[0, 1, 2]])
    learner.teach(range(20), y[:20])
    fit, seen = Model.fit, []

    def recorded(model, *arguments, **options):
        seen.append(options.get("groups"))
        return fit(model, *arguments, **options)

    monkeypatch.setattr(Model, "fit", recorded)
    learner.query(2)
    assert len(seen) > 1
    assert all(groups == [[0, 1, 2]] for groups in seen)
