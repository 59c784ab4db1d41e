"""The fit beside NUTS, on rows of a line whose sign picks one of two profiles of four labels."""

import argparse
import time
import warnings

import numpy as np
import protocol

from b2m_torch import GPB2M, check_posterior

N_ROWS, FIRST_ROWS, BATCH = 24, 8, 4


def streamed(x: np.ndarray, y: np.ndarray) -> GPB2M:
    model = GPB2M(n_components=2, n_mixtures=2, n_inducing=FIRST_ROWS)
    for start in range(0, len(y), BATCH):
        model.partial_fit(x[start : start + BATCH], y[start : start + BATCH])
    return model


FITS = {
    "The default": lambda x, y: GPB2M(n_components=2, n_mixtures=2).fit(x, y),
    "`paper()`": lambda x, y: GPB2M.paper(n_components=2, rho=0).fit(x, y),
    "Streamed": streamed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--samples", type=int, default=500)
    options = parser.parse_args()
    protocol.print_header(["Fit", "Seed", "Mean difference", "Largest", "R-hat", "Effective samples", "Seconds"])
    for name, fit in FITS.items():
        for seed in options.seeds:
            generator, start = np.random.default_rng(seed), time.perf_counter()
            x = generator.uniform(-2, 2, (N_ROWS, 1))
            y = generator.random((N_ROWS, 4)) < np.where((x > 0) == [False, False, True, True], 0.9, 0.1)
            with warnings.catch_warnings(action="ignore"):
                check = check_posterior(
                    fit(x, y), np.linspace(-2, 2, 9)[:, None], labelled=(x, y), n_samples=options.samples
                )
            figures = (f"{own:.3f}" for own in (check.mean_difference, check.max_difference, check.r_hat.max()))
            protocol.print_row(
                name, seed, *figures, f"{check.effective_samples.min():.0f}", f"{time.perf_counter() - start:.0f}"
            )


if __name__ == "__main__":
    main()
