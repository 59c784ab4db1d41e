"""S-OPT, B-OPT and gradients side by side, on the kernel of CS-BPCA-GP. Each figure is a mean over the seeds."""

import time

import numpy as np
import protocol

from b2m_torch.models.cs_bpca_gp.model import CSBPCAGP

SEARCHES = {"gradient": "Gradients", "simplex": "S-OPT", "bayesian": "B-OPT"}


def main() -> None:
    parser = protocol.arguments(__doc__)
    parser.add_argument("--rows", type=int, default=300, help="labelled rows")
    options = parser.parse_args()
    protocol.print_header(["Data", "Search", "Log likelihood", "Evaluations", "Seconds to fit"])
    for data in map(protocol.read, options.datasets):
        splits = {seed: protocol.split(data, seed) for seed in options.seeds}
        for search, title in SEARCHES.items():
            results = []
            for seed, split in splits.items():
                model, start = CSBPCAGP(search=search, search_rows=None, seed=seed), time.perf_counter()
                model.fit(split.pool[: options.rows], split.pool_labels[: options.rows], unlabeled=split.pool)
                results.append((model.report.log_likelihood, model.report.evaluations, time.perf_counter() - start))
            likelihood, evaluations, seconds = np.mean(results, 0)
            protocol.print_row(data.name, title, f"{likelihood:.4f}", f"{evaluations:.0f}", f"{seconds:.1f}")


if __name__ == "__main__":
    main()
