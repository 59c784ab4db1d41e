"""Every model on 500 random rows, and every model and strategy in a run to 500 labels, with its time and memory."""

import time

import protocol

from b2m_torch import ActiveLearner, make_model
from b2m_torch.evaluation.metrics import evaluate
from b2m_torch.evaluation.simulation import score, simulate
from b2m_torch.registry.names import MODELS

BUDGET = 500
PAIRS = [
    *(f"{name}/{entry.strategy}" for name, entry in MODELS.items()),
    *("br_svm/adaptive", "br_svm/cvirs", "br_logistic/bald", "br_logistic/besra"),
]


def run(source: str, pair: str, seed: int) -> list[str]:
    split, (model, strategy) = protocol.split(protocol.read(source), seed), pair.split("/")
    start = time.perf_counter()
    learner = ActiveLearner(split.pool, split.pool_labels.shape[1], model=model, strategy=strategy, seed=seed)
    list(simulate(learner, split, BUDGET, 25))
    seconds = time.perf_counter() - start
    passive = make_model(model, seed=seed).fit(split.pool[:BUDGET], split.pool_labels[:BUDGET], unlabeled=split.pool)
    at_random = evaluate(split.test_labels, passive.predict_proba(split.test).numpy())
    figures = (at_random["macro_auc"], *(score(learner, split)[name] for name in ("macro_auc", "micro_ap", "log_loss")))
    return [*(f"{figure:.3f}" for figure in figures), f"{seconds:.0f}", f"{protocol.peak_gigabytes():.2f}"]


def main() -> None:
    parser = protocol.arguments(__doc__)
    parser.add_argument("--pairs", nargs="+", default=PAIRS)
    parser.set_defaults(datasets=["enron"], seeds=[0])
    options = parser.parse_args()
    titles = ["Macro AUC, random rows", "Macro AUC", "Micro AP", "Log loss", "Seconds", "Peak GB"]
    for source in options.datasets:
        for seed in options.seeds:
            protocol.print_header([f"{source}, seed {seed}", *titles])
            for pair in options.pairs:
                protocol.print_row(f"`{pair}`", *protocol.in_own_process(run, source, pair, seed))


if __name__ == "__main__":
    main()
