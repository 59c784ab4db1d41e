"""What audits and checks vouch for, on collections as in tagging.py. Their labels stand in for people.

`samples` draws many audits and checks for one model of 200 answers. Each goes through the project's own code, and is
then rolled back. The other parts use the public methods alone.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from vouching import N_ANSWERS, Job

from b2m_torch.evaluation.metrics import micro_f1
from b2m_torch.evaluation.promise import CHECKED
from b2m_torch.labelling.claims import checking, promises
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.status import Ledger
from b2m_torch.labelling.store import audits, checks, states
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.queries import Store, StoredAnswer
from b2m_torch.labelling.store.tag_set import to_verdicts

PRECISION = 0.9
STEP, LONGEST = 50, 600  # of an audit that is extended
N_HUNTED_TAGS, N_HUNTED = 8, 100
N_COPIED, N_COPIES = 20, 300


class Sampler:
    """Draws samples for a model that stays as it is. y has the true labels, (M, L)."""

    def __init__(self, store: Store, snapshot: Snapshot, y: np.ndarray) -> None:
        self.store, self.snapshot, self.y = store, snapshot, y
        self.p = snapshot.pool_predicted.p
        self.is_unanswered = np.isnan(self.judged().said).all(1)

    def judged(self) -> Judged:
        self.snapshot.ledger = Ledger.of(self.store)
        self.snapshot.answers = self.snapshot.ledger.answers
        self.snapshot.settings = self.store.settings()
        return Judged(self.snapshot)

    def audit(self, n: int) -> None:
        offered = audits.draw(self.store, n)
        states.hand_out(self.store, offered, kind="audit", person="", n_labelled=N_ANSWERS)
        items = [item for item, *_ in offered]
        answers = [StoredAnswer(*own, "", False) for own in zip(items, to_verdicts(self.y[items]), strict=True)]
        states.answer(self.store, answers, said="{}", n_blank=0)

    def audit_until_it_passes(self) -> None:
        for _ in range(LONGEST // STEP):
            self.audit(STEP)
            if self.outcome()["vouched"]:
                return

    def check(self, n: int) -> None:
        questions, _ = checking.of_pool(self.judged(), self.p, n, PRECISION, to_check=False)
        for question, number in zip(questions, checks.hand_out(self.store, questions, "")[1], strict=True):
            is_right = self.y[self.store.position(question.item_id), question.tag]
            checks.answer(self.store, number, checks.YES if is_right else checks.NO, "")

    def outcome(self) -> dict[str, float]:
        """Recall is over the rows with no answer. The precision is that of the tags that nobody has judged."""
        judged = self.judged()
        decisions, _ = promises.under_promise(judged, self.p, PRECISION, promises.claim_of(judged, PRECISION))
        accepted = self.y[decisions.tags & judged.is_open]
        rows = np.isnan(judged.said).all(1)
        return {
            "vouched": len(accepted) > 0,
            "broken": accepted.sum() < PRECISION * len(accepted),
            "recall": self.y[rows][decisions.tags[rows]].sum() / self.y[rows].sum(),
            "recall of unjudged tags": accepted.sum() / self.y[judged.is_open].sum(),
        }

    def hindsight(self) -> float:
        """The recall at the best threshold."""
        p, y = self.p[self.is_unanswered].ravel(), self.y[self.is_unanswered].ravel()
        hits = y[np.argsort(-p)].cumsum()
        return hits[hits >= PRECISION * np.arange(1, len(y) + 1)].max(initial=0) / y.sum()

    def trial(self, draw: Callable[[], None], seed: int) -> dict[str, float]:
        self.store.execute("SAVEPOINT before")
        self.store.change_settings(seed=seed)
        draw()
        outcome = self.outcome()
        self.store.execute("ROLLBACK TO before")
        return outcome


def samples(job: Job, options: argparse.Namespace) -> dict[str, float]:
    job.label(N_ANSWERS)
    snapshot = Snapshot.of(job.project.folder, "cpu")
    with transaction(job.project.folder, write=True) as store:
        sampler = Sampler(store, snapshot, job.y.to_numpy(float))
        draws = {f"{n} checks": partial(sampler.check, n) for n in (200, 300, 500)}
        draws |= {"audit of 200": partial(sampler.audit, 200), "audit until it passes": sampler.audit_until_it_passes}
        figures = {"hindsight": sampler.hindsight()}
        seeds = np.random.default_rng(snapshot.settings["seed"]).integers(2**20, size=options.trials).tolist()
        for name, draw in draws.items():
            means = pd.DataFrame([sampler.trial(draw, seed) for seed in seeds]).mean()
            figures |= means.add_prefix(f"{name}: ").to_dict()
    return figures


def tagged(job: Job, precision: float | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The given and the true tags of the rows that the model tags, and whether each says that it is checked."""
    table = job.project.predict(precision=precision).query("source == 'model'")
    given = table["tags"].str.replace("; ", ";").str.get_dummies(";").reindex(columns=job.y.columns, fill_value=0)
    is_checked = table["promise"].to_numpy() == CHECKED if precision else np.zeros(len(table), bool)
    return given.to_numpy(bool), job.y.loc[table["item_id"]].to_numpy(float), is_checked


def beliefs(job: Job, _: argparse.Namespace) -> dict[str, float]:
    """With no audit."""
    figures = {}
    for n_more, n in ((100, 100), (300, 400)):
        job.label(n_more)
        given, y, _ = tagged(job)
        figures[f"true F1 at {n}"] = micro_f1(y, given)
        figures[f"error at {n}"] = job.project.status()["quality"]["micro_f1"]["value"] - micro_f1(y, given)
    given, y, _ = tagged(job, PRECISION)
    return figures | {"believed 0.9: precision": y[given].mean(), "believed 0.9: recall": y[given].sum() / y.sum()}


def claims(job: Job, precision: float) -> dict[str, float]:
    given, y, is_checked = tagged(job, precision)
    accepted = y[is_checked][given[is_checked]]
    given, y, _ = tagged(job)
    said = job.project.status()["audit"]["overall"]["precision"]
    return {
        "vouched": len(accepted) > 0,
        "broken": accepted.sum() < precision * len(accepted),
        "true precision": y[given].mean(),
        "status": said["value"],
        "its interval holds": said["low"] <= y[given].mean() <= said["high"],
    }


def hunts(job: Job, _: argparse.Namespace) -> dict[str, float]:
    """On the commonest tags: an audit of 300, and then a hunt for each tag."""
    tags = job.y.sum().nlargest(N_HUNTED_TAGS).index
    for tag in job.y.columns.difference(tags):
        job.project.remove_tag(tag)
    job.y = job.y[tags]
    job.items["labels"] = [";".join(tags[row]) for row in job.y.to_numpy(bool)]
    job.label(N_ANSWERS)
    job.answer(job.project, job.project.audit(300))
    for tag in tags:
        job.answer(job.project, job.project.next(N_HUNTED, tag=tag))
    return claims(job, 0.8)


def copies(job: Job, _: argparse.Namespace) -> dict[str, float]:
    """A few easy items are added many times over, before an audit of 300."""
    job.label(N_ANSWERS)
    table = job.project.predict().query("source == 'model'").set_index("item_id")
    is_right = table["tags"].str.split("; ").map(set) == job.items.loc[table.index, "labels"].str.split(";").map(set)
    easy = table[is_right].filter(like="p_").max(axis=1).nlargest(N_COPIED).index.repeat(N_COPIES)
    ids = pd.Index([f"copy{row}" for row in range(len(easy))], name="id")
    job.items = pd.concat([job.items, job.items.loc[easy].set_axis(ids)])
    job.y = pd.concat([job.y, job.y.loc[easy].set_axis(ids)])
    job.project.add_items(job.items.loc[ids, ["text"]].reset_index())
    job.answer(job.project, job.project.audit(300))
    return claims(job, PRECISION)


def main() -> None:
    parts = {own.__name__: own for own in (samples, beliefs, hunts, copies)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--trials", type=int, default=30, help="samples of each kind, for each seed")
    options = parser.parse_args()
    for folder in options.folders:
        results = {}
        for seed in options.seeds:
            with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
                job = Job(folder, Path(name), options.encoder, seed, held_out=0)
                results[seed] = parts[options.part](job, options)
        table = pd.DataFrame(results, dtype=float)
        print(folder.name, table.assign(mean=table.mean(axis=1)).round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
