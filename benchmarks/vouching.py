"""Whether a project's figures can be trusted, on collections as in tagging.py. Their labels stand in for people.

Intervals and stopping hold out a third of the items. It is the population that audits are drawn from, and on
which the true figures are measured. Hunting works on a whole collection.
"""

import argparse
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from b2m_torch import LabellingProject
from b2m_torch.evaluation import audit
from b2m_torch.evaluation.metrics import micro_f1
from b2m_torch.io.tag_lists import described_tags

N_AUDITS = AUDIT_SIZE = N_ANSWERS = 200
RARE = 0.01


class Job:
    """A project on some of a collection's items, and a stand-in for the people who answer."""

    def __init__(self, folder: Path, work: Path, encoder: str | None, seed: int, held_out: float) -> None:
        items = pd.read_csv(folder / "items.csv", keep_default_na=False).sample(frac=1, random_state=seed)
        self.items = items.set_axis([f"item{row}" for row in range(len(items))]).rename_axis("id")[["text", "labels"]]
        tags = described_tags(dict(pd.read_csv(folder / "tags.csv", keep_default_na=False).to_numpy()[:, :2]))
        self.y = self.items["labels"].str.get_dummies(";").reindex(columns=list(tags), fill_value=0)
        self.test = self.items.index[: int(held_out * len(items))]
        pool = self.items.drop(index=self.test, columns="labels").reset_index()
        self.project = LabellingProject.create(work, pool, labels=tags, id_column="id", encoder=encoder, seed=seed)

    def answer(self, project: LabellingProject, batch: pd.DataFrame) -> None:
        project.teach({item: self.items.at[item, "labels"] or "none" for item in batch["item_id"]})

    def label(self, n: int) -> None:
        for _ in range(n // 25):
            self.answer(self.project, self.project.next(25))

    def predicted(self, project: LabellingProject, ids: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """The model's probabilities and decisions, each (M, L)."""
        table = project.predict(self.items.loc[ids, ["text"]].reset_index())
        decisions = table["tags"].str.replace("; ", ";").str.get_dummies(";").reindex(columns=self.y.columns)
        return table.iloc[:, -self.y.shape[1] :].to_numpy(float), decisions.fillna(0).to_numpy(bool)


def audits(decisions: np.ndarray, y: np.ndarray, seed: int) -> dict[str, float]:
    names = list(map(str, range(y.shape[1])))
    hits, given, present = (np.append(part.sum(0), part.sum()) for part in (decisions & (y == 1), decisions, y))
    with np.errstate(invalid="ignore"):
        truth = {"precision": hits / given, "recall": hits / present, "f1": 2 * hits / (given + present)}
    overall, by_tag = [], []
    for rows in np.random.default_rng(seed).integers(len(y), size=(N_AUDITS, AUDIT_SIZE)):
        report = audit.scores(y[rows], decisions[rows], names)
        for place, figures in enumerate([*report["tags"].values(), report["overall"]]):
            held = [figures[n]["low"] <= truth[n][place] <= figures[n]["high"] for n in truth if figures[n]]
            (by_tag if place < len(names) else overall).extend(held)
    return {"Overall intervals hold": np.mean(overall), "Tags' intervals hold": np.mean(by_tag)}


def vouching(job: Job, seed: int, most_answers: int) -> dict[str, float]:
    y, f1, ranges, figures = job.y.loc[job.test].to_numpy(float), [], [], {}
    for n in range(100, most_answers + 1, 100):
        job.label(100)
        _, decisions = job.predicted(job.project, job.test)
        f1.append(micro_f1(y, decisions))
        ranges.append(job.project.status()["quality"]["next_100"])
        figures |= audits(decisions, y, seed) if n == N_ANSWERS else {}
    gains = list(zip(np.diff(f1), ranges, strict=False))
    return figures | {
        "Gain in range": np.mean([said["low"] <= gain <= said["high"] for gain, said in gains]),
        "Width of range": np.mean([said["high"] - said["low"] for _, said in gains]),
    }


def hunting(job: Job, work: Path) -> dict[str, float]:
    job.label(50)
    found, given, expected = [], [], []
    for tag in job.y.columns[(job.y.mean() < RARE) & (job.y.sum() > 0)]:
        project = LabellingProject(shutil.copytree(job.project.folder, work / str(len(found))))
        for _ in range(3):
            job.answer(project, project.next(10, tag=tag))
        p, decisions = (part[:, job.y.columns.get_loc(tag)] for part in job.predicted(project, job.items.index))
        n_true = job.y[tag].sum()
        found.append(job.y.loc[project.history()["item_id"].unique(), tag].sum() / n_true)
        given.append(decisions.sum() / n_true)
        expected.append(p.sum() / n_true)
    return {"Found": np.mean(found), "Given / true": np.mean(given), "Summed probability / true": np.mean(expected)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--answers", type=int, default=600, help="the most that the stopping check goes to")
    parser.add_argument("--hunt", action="store_true")
    options = parser.parse_args()
    for folder in options.folders:
        results = []
        for seed in options.seeds:
            with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
                job = Job(folder, Path(name, "project"), options.encoder, seed, 0 if options.hunt else 1 / 3)
                results.append(hunting(job, Path(name)) if options.hunt else vouching(job, seed, options.answers))
        means = pd.DataFrame(results).mean()
        print(f"{folder.name}:", ", ".join(f"{name} {value:.3f}" for name, value in means.items()), flush=True)


if __name__ == "__main__":
    main()
