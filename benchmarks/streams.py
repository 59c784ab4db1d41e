"""`partial_fit`: one pass beside the full fit, poor starts, a million rows, and a race with GPyTorch."""

import argparse
import time
import warnings
from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path

import gpytorch
import numpy as np
import protocol
import torch
from gpytorch import kernels, variational
from matplotlib.figure import Figure
from sklearn.metrics import f1_score
from torch.utils.data import DataLoader, IterableDataset

from b2m_torch import GPB2M, DataWarning, synthetic_dataset
from b2m_torch.evaluation.metrics import evaluate

BATCH, N_ROWS, N_TEST = 200, 8000, 2000
N_INDUCING, LENGTH_SCALE = 128, 0.6
Curve = list[tuple[float, float]]  # seconds of training, and held-out log loss


def one_pass(options: argparse.Namespace) -> None:
    protocol.print_header(
        ["Data", "Rows", "Full: macro AUC", "Log loss", "Seconds", "One pass: macro AUC", "Log loss", "Seconds"]
    )
    for name in options.datasets:
        data = synthetic_dataset(N_ROWS + N_TEST) if name == "synthetic" else protocol.read(name)
        test, rows = np.split(np.random.default_rng(0).permutation(len(data.y)), [N_TEST])
        cells = []
        for is_full in (True, False):
            start, model = time.process_time(), GPB2M().to(options.device)
            for batch in [] if is_full else np.split(rows, range(BATCH, len(rows), BATCH)):
                model.partial_fit(data.x[batch], data.y[batch])
            model = model.fit(data.x[rows], data.y[rows]) if is_full else model
            seconds, scores = (
                time.process_time() - start,
                evaluate(data.y[test], model.predict_proba(data.x[test]).cpu().numpy()),
            )
            cells += [f"{scores['macro_auc']:.3f}", f"{scores['log_loss']:.3f}", f"{seconds:.0f}"]
        protocol.print_row(Path(name).stem, f"{len(rows):,}", *cells)


def _table(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten measurements on scales from 0.01 to 100, and eight labels that are noisy linear rules of them."""
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(n_rows, 10))
    scores = x @ generator.normal(size=(10, 8)) + 0.5 * generator.normal(size=(n_rows, 8))
    return x * np.logspace(-2, 2, 10), (scores > np.quantile(scores, 0.75, axis=0)).astype(float)


def poor_starts(options: argparse.Namespace) -> None:
    """Each stream beside the full fit to the same rows. Cells are micro F1 / log loss / CPU seconds."""
    warnings.simplefilter("ignore", DataWarning)
    x, y = _table(options.rows + N_TEST, options.seed)
    x_test, x = np.split(x, [N_TEST])
    y_test, y = np.split(y, [N_TEST])
    by_label = np.lexsort(y.T)

    def constant_for(n_rows: int) -> np.ndarray:
        changed = x.copy()
        changed[:n_rows, :5] = 0
        return changed

    def cell(rows: np.ndarray, labels: np.ndarray, n_fitted: int, size: int) -> str:
        start = time.process_time()
        model = GPB2M(n_inducing=options.inducing)
        if n_fitted:
            model.fit(rows[:n_fitted], labels[:n_fitted])
        for first in range(n_fitted, len(rows), size):
            model.partial_fit(rows[first : first + size], labels[first : first + size])
        seconds = time.process_time() - start
        f1 = f1_score(y_test, model.predict(x_test).numpy(), average="micro")
        return f"{f1:.3f} / {evaluate(y_test, model.predict_proba(x_test).numpy())['log_loss']:.3f} / {seconds:.0f}"

    streams = {  # the rows, their labels, how many go to a first fit, and the batches' size
        "Shuffled": (x, y, 0, BATCH),
        "After a fit to 3 rows": (x, y, 3, BATCH),
        "After a fit to 200 rows with 5 constant features": (constant_for(200), y, 200, BATCH),
        "5 features constant in the first half": (constant_for(len(x) // 2), y, 0, BATCH),
        "Sorted by label, in batches of 10": (x[by_label], y[by_label], 0, 10),
    }
    protocol.print_header(["Stream", "Full fit", "One pass"])
    for name, (rows, labels, n_fitted, size) in streams.items():
        protocol.print_row(name, cell(rows, labels, len(rows), size), cell(rows, labels, n_fitted, size))


class Stream(IterableDataset):
    def __init__(self, n_rows: int) -> None:
        self.n_rows = n_rows

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return (
            (data.x, data.y) for data in (synthetic_dataset(BATCH, seed=n + 1) for n in range(self.n_rows // BATCH))
        )


def _fit_stream(n_rows: int, device: str) -> list[str]:
    start, test = time.process_time(), synthetic_dataset(N_TEST)
    model = GPB2M().to(device).fit(DataLoader(Stream(n_rows), batch_size=None))
    seconds, loss = time.process_time() - start, evaluate(test.y, model.predict_proba(test.x).cpu().numpy())["log_loss"]
    return [f"{n_rows:,}", f"{seconds:.0f}", f"{protocol.peak_gigabytes():.2f}", f"{loss:.3f}"]


def scale(options: argparse.Namespace) -> None:
    protocol.print_header(["Rows", "Seconds", "Peak GB", "Log loss"])
    for n_rows in (100_000, 1_000_000):
        protocol.print_row(*protocol.in_own_process(_fit_stream, n_rows, options.device))


def _kernel() -> kernels.Kernel:
    kernel = kernels.RBFKernel()
    kernel.lengthscale = LENGTH_SCALE
    return kernel.requires_grad_(False)


class Peer(gpytorch.models.ApproximateGP):
    """A whitened variational GP for each label, which learns its own mean and variance."""

    def __init__(self, inducing: torch.Tensor, rates: torch.Tensor, is_natural: bool) -> None:
        shape = torch.Size([len(rates)])
        kind = variational.NaturalVariationalDistribution if is_natural else variational.CholeskyVariationalDistribution
        super().__init__(
            variational.VariationalStrategy(self, inducing, kind(len(inducing), shape), learn_inducing_locations=False)
        )
        self.mean, self.kernel = (
            gpytorch.means.ConstantMean(batch_shape=shape),
            kernels.ScaleKernel(_kernel(), batch_shape=shape),
        )
        self.mean.constant, self.kernel.outputscale = torch.special.ndtri(rates), 16.0

    def forward(self, x: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))


def _race(step, predict, batches: list, y_test: torch.Tensor, seconds: float) -> Curve:
    curve, spent = [], 0.0
    for number, batch in enumerate(cycle(batches), start=1):
        start = time.process_time()
        step(*batch)
        spent += time.process_time() - start
        if number < 4 or spent > 1.25 * curve[-1][0] or spent > seconds:
            with torch.no_grad():
                curve.append((spent, evaluate(y_test.numpy(), predict().numpy())["log_loss"]))
        if spent > seconds:
            break
    return curve


def _peer_curve(inducing, x, y, held_out, setting: tuple[bool, float], seconds: float) -> Curve:
    (is_natural, rate), likelihood = setting, gpytorch.likelihoods.BernoulliLikelihood()
    model = Peer(inducing, y.mean(0), is_natural)
    bound, parameters = gpytorch.mlls.VariationalELBO(likelihood, model, len(y)), model.variational_parameters()
    optimisers = [
        gpytorch.optim.NGD(parameters, len(y), lr=rate) if is_natural else torch.optim.Adam(parameters, rate),
        torch.optim.Adam([own for own in model.hyperparameters() if own.requires_grad], 0.1),
    ]

    def step(batch: torch.Tensor, labels: torch.Tensor) -> None:
        model.train().zero_grad()
        (-bound(model(batch), labels.T).sum()).backward()
        for optimiser in optimisers:
            optimiser.step()

    batches = list(zip(x.split(BATCH), y.split(BATCH), strict=True))
    return _race(step, lambda: likelihood(model.eval()(held_out[0])).probs.T, batches, held_out[1], seconds)


def peer(options: argparse.Namespace) -> None:
    """GPyTorch's optimiser and rate are chosen on validation rows. Ours has nothing to choose."""
    data, sizes = synthetic_dataset(N_ROWS + 2 * N_TEST), [N_ROWS, N_TEST, N_TEST]
    (x, y), validation, test = zip(
        torch.tensor(data.x).float().split(sizes), torch.tensor(data.y).split(sizes), strict=True
    )
    model = GPB2M(kernel=_kernel(), features="raw", n_inducing=N_INDUCING)
    batches = list(zip(x.split(BATCH), y.split(BATCH), strict=True))
    GPB2M().fit(x[:9], y[:9])  # imports what the first fit would
    ours = _race(
        lambda *batch: model.partial_fit(*batch, n_rows=N_ROWS),
        lambda: model.predict_proba(test[0]),
        batches,
        test[1],
        options.seconds / 4,
    )
    inducing, settings = (
        model.kernel.anchor_rows,
        [*product([True], [0.03, 0.1, 0.3]), *product([False], [0.01, 0.03, 0.1])],
    )
    tried = {
        own: min(loss for _, loss in _peer_curve(inducing, x, y, validation, own, options.seconds / 4))
        for own in settings
    }
    theirs = _peer_curve(inducing, x, y, test, best := min(tried, key=tried.get), options.seconds)
    seconds, loss = min(theirs, key=lambda point: point[1])
    reached = next((own for own, own_loss in ours if own_loss <= loss), np.inf)
    print(f"By (natural gradients, rate): {tried}\nGPyTorch with {best}: {loss:.3f} after {seconds:.1f} s.")
    print(f"Ours reaches that after {reached:.1f} s, and at best {min(own for _, own in ours):.3f}.")
    axes = (figure := Figure((6, 3.4), layout="constrained")).subplots()
    for name, curve in (("GPB2M.partial_fit", ours), ("GPyTorch's variational GP", theirs)):
        axes.semilogx(*zip(*curve, strict=True), marker=".", label=name)
    axes.set(xlabel="CPU seconds of training", ylabel="Held-out log loss", ylim=(0.8 * loss, 2.5 * loss))
    axes.legend(frameon=False)
    figure.savefig(options.plot)


def main() -> None:
    parts = {own.__name__: own for own in (one_pass, poor_starts, scale, peer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--datasets", nargs="+", default=["synthetic", "bibtex", "delicious"])
    parser.add_argument("--seconds", type=float, default=60, help="that GPyTorch gets")
    parser.add_argument("--rows", type=int, default=5000, help="for poor_starts")
    parser.add_argument("--inducing", type=int, default=2000, help="for poor_starts")
    parser.add_argument("--seed", type=int, default=0, help="for poor_starts")
    parser.add_argument("--plot", default="streams.png")
    parser.add_argument("--device", default="cpu", help="for one_pass and scale")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
