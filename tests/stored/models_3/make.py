"""Release 7bd87af wrote the files beside this script. To do it again, put that release and its tests/ on PYTHONPATH."""

from pathlib import Path

import numpy as np
import torch
from problems import topics

from b2m_torch import GPB2M, ActiveLearner, Views, load

HERE = Path(__file__).parent
x, y = topics(120)
y[:, 1] = 1 - y[:, 0]
hints = y + np.random.default_rng(0).normal(size=y.shape)
views = Views(words=x, hints=hints)


def small(**options):
    return GPB2M(n_inducing=24, n_components=3, **options).double()


models = {
    "fitted": small().fit(x[:12], y[:12], groups=[[0, 1]]),
    "holding": small().partial_fit(views[:12], y[:12]).partial_fit(views[12:15], y[12:15]),
    "holding_after_a_fit": small().fit(x[:12], y[:12]).partial_fit(x[12:15], y[12:15]),
    "stepping": small().partial_fit(x[:40], y[:40], groups=[[0, 1]]),
    "stepping_paper": GPB2M.paper(n_inducing=24, n_components=3, features="counts", rho=0).partial_fit(x[:40], y[:40]),
}
expected = {"x": torch.tensor(x), "y": torch.tensor(y), "hints": torch.tensor(hints)}
for name, fitted in models.items():
    rows = views if name == "holding" else x
    fitted.save(HERE / f"{name}.pt")
    model = load(HERE / f"{name}.pt")
    stages = [{"p": model.predict_proba(rows[100:]), "thresholds": model.thresholds()}]
    for batch in (slice(40, 44), slice(44, 70), slice(70, 100)):
        model.partial_fit(rows[batch], y[batch])
        stages.append({"p": model.predict_proba(rows[100:]), "thresholds": model.thresholds()})
    expected[name] = stages

learner = ActiveLearner(x, y.shape[1], model=small())
learner.teach(np.arange(12), y[:12])
p = learner.predict_proba(x[100:])
learner.save(HERE / "learner.pt")
picks = learner.query(4)
learner.teach(picks, y[picks])
expected["learner"] = {"p": p, "picks": torch.tensor(picks), "p_after": learner.predict_proba(x[100:])}
torch.save(expected, HERE / "expected.pt")
