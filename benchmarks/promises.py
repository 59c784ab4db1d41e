"""Whether a promised precision holds, on collections as in tagging.py. Their labels stand in for people.

A project has 200 answers on two thirds of a collection. The other third comes later, cut to its first words, as items
of another kind. Each audit goes through the project's own code, and is then rolled back.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from vouching import AUDIT_SIZE, N_ANSWERS, N_AUDITS, Job

from b2m_torch.evaluation.promise import CHECKED
from b2m_torch.labelling.learning import promises
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.status import Ledger
from b2m_torch.labelling.store import audits, states
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.queries import Store, StoredAnswer
from b2m_torch.labelling.store.tag_set import to_verdicts

PRECISION = 0.9
FIRST_WORDS = 5
STEP, LONGEST = 50, 600  # of an audit that is extended


class Auditor:
    """Its methods with no arguments are the situations."""

    def __init__(self, store: Store, snapshot: Snapshot, y: np.ndarray, later: list[int]) -> None:
        self.store, self.snapshot, self.y, self.later = store, snapshot, y, later
        self.p = snapshot.probabilities(np.arange(len(y)))
        self.is_hard = (snapshot.tagger.decider(self.p).tags & (y == 0)).any(1)

    def audit(self, n: int, n_tags: int | None = None, *, skips_hard: bool = False) -> list[int]:
        offered = audits.draw(self.store, n)
        states.hand_out(self.store, offered, kind="audit", person="", n_labelled=N_ANSWERS)
        items = [item for item, *_ in offered if not (skips_hard and self.is_hard[item])]
        verdicts = to_verdicts(self.y[items, :n_tags])
        states.answer(
            self.store,
            [StoredAnswer(*own, "", False) for own in zip(items, verdicts, strict=True)],
            said="{}",
            n_blank=0,
        )
        return items

    def tagged(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The accepted and the true tags of the rows that have no answer, and whether each says that it is checked."""
        self.snapshot.ledger = ledger = Ledger.of(self.store)
        rows = np.setdiff1d(self.store.column("SELECT position FROM items WHERE NOT removed"), ledger.answers.items)
        promise, known = promises.checked_promise(self.snapshot, PRECISION), np.full_like(self.p[rows], np.nan)
        decisions, basis = promises.under_promise(
            self.snapshot, PRECISION, promise, self.p[rows], known, ledger.audit.has_item[rows]
        )
        return decisions.tags, self.y[rows] == 1, basis == CHECKED

    def top_up(self) -> None:
        self.audit(Ledger.of(self.store).audit.scope(self.snapshot.scheme.names)["top_up"])

    def plain(self) -> None:
        self.audit(AUDIT_SIZE)

    def items_added(self) -> None:
        self.audit(AUDIT_SIZE)
        states.remove(self.store, self.later, restore=True)

    def items_added_and_topped_up(self) -> None:
        self.items_added()
        self.top_up()

    def tags_added(self) -> None:
        self.audit(AUDIT_SIZE, n_tags=-1)

    def extended_until_it_passes(self) -> None:
        for _ in range(LONGEST // STEP):
            self.audit(STEP)
            if self.tagged()[2].any():
                return

    def hard_items_removed(self) -> None:
        states.remove(self.store, [item for item in self.audit(AUDIT_SIZE) if self.is_hard[item]])

    def hard_items_skipped_and_released(self) -> None:
        self.audit(AUDIT_SIZE, skips_hard=True)
        states.release(self.store, [])


SITUATIONS: list[Callable[[Auditor], None]] = [
    Auditor.plain,
    Auditor.items_added,
    Auditor.items_added_and_topped_up,
    Auditor.tags_added,
    Auditor.extended_until_it_passes,
    Auditor.hard_items_removed,
    Auditor.hard_items_skipped_and_released,
]


def simulate(auditor: Auditor, situation: Callable[[Auditor], None], seed: int) -> dict[str, float]:
    auditor.store.execute("SAVEPOINT before")
    auditor.store.change_settings(seed=seed)
    situation(auditor)
    accepted, true, is_checked = auditor.tagged()
    auditor.store.execute("ROLLBACK TO before")
    right, n = (accepted & true)[is_checked].sum(), accepted[is_checked].sum()
    return {"vouched": n > 0, "broken": right < PRECISION * n, "recall": right / max(true[is_checked].sum(), 1)}


def unaudited(job: Job, precision: float | None) -> str:
    table = job.project.predict(precision=precision).query("source == 'model'")
    given = table["tags"].str.replace("; ", ";").str.get_dummies(";").reindex(columns=job.y.columns, fill_value=0)
    accepted, y = given.to_numpy(bool), job.y.loc[table["item_id"]].to_numpy()
    figures = (
        f"precision {y[accepted].mean():.3f}, recall {y[accepted].sum() / y.sum():.3f}" if accepted.any() else "no tag"
    )
    return f"No audit, asked for {precision}: {figures}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for folder in options.folders:
        with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
            job = Job(folder, Path(name), options.encoder, options.seed, 1 / 3)
            job.label(N_ANSWERS)
            print(folder.name, *(unaudited(job, precision) for precision in (None, 0.7, 0.8, PRECISION)), sep="\n")
            job.project.add_items(
                job.items.loc[job.test, "text"].str.split().str[:FIRST_WORDS].str.join(" ").reset_index()
            )
            snapshot = Snapshot.of(Path(name), "cpu")
            with transaction(Path(name), write=True) as store:
                y = job.y.loc[store.column("SELECT id FROM items ORDER BY position")].to_numpy(float)
                auditor = Auditor(store, snapshot, y, [store.position(item) for item in job.test])
                states.remove(store, auditor.later)
                for situation in SITUATIONS:
                    means = pd.DataFrame([simulate(auditor, situation, seed) for seed in range(N_AUDITS)]).mean()
                    print(
                        f"{situation.__name__}:",
                        ", ".join(f"{name} {share:.3f}" for name, share in means.items()),
                        flush=True,
                    )


if __name__ == "__main__":
    main()
