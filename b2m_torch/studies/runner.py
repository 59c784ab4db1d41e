"""`run_study`: do the runs that are not stored yet, and write the report."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from b2m_torch._utils.options import Count, checked, usable_device
from b2m_torch.errors import InputError, note
from b2m_torch.evaluation.metrics import METRICS
from b2m_torch.io.writing import write_table
from b2m_torch.studies import executors
from b2m_torch.studies.measures import SECONDS, SET_MEASURES, TAG_MEASURES
from b2m_torch.studies.plan import Study, read_study
from b2m_torch.studies.report import Findings, write_report
from b2m_torch.studies.runs import Failure, Run
from b2m_torch.studies.store import read_run, release_of, set_aside, write_run
from b2m_torch.studies.tables import aligned, headline

ABOUT = ["dataset", "method", "model", "strategy", "seed", "labelled"]
FIRST_FIGURES = [*METRICS, *TAG_MEASURES, *SECONDS]  # later ones follow `run`, so that no column has moved


@dataclass(frozen=True)
class StudyResult:
    table: pd.DataFrame  # as in results.csv
    failures: dict[str, str]  # each failed run, with its cause
    summary: str  # the final scores, to print


@checked
def run_study(
    study: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str],
    *,
    jobs: Count = 1,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: Callable[[str], object] | None = None,
    allow_imports: bool = False,
) -> StudyResult:
    """Run a study, and write its results and report into the folder `out`. Runs that it holds are not done again.

    Args:
        study: a TOML file, the name "quick" or "mosaics", or a dictionary with the keys of a file, which may also hold
            data sets, models, networks and strategies.
        jobs: the number of local processes.
        scheduler: the address of a Dask scheduler, whose workers then do the runs.
        device: where each run computes, such as "cuda".
        progress: is called with a line of text as each run ends, such as `print`.
        allow_imports: whether the study may name code as file.py:name or module:Name, which is then imported and run.
    """
    if jobs > 1 and scheduler is not None:
        raise InputError("Give jobs or a scheduler, not both.")
    if scheduler is None:  # workers may have a GPU where this machine has none
        usable_device(device)
    plan, folder = read_study(study, allow_imports=allow_imports, device="cpu" if scheduler else device), Path(out)
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    plan = plan.encoded(folder / "cache")
    runs = [replace(run, device=str(device)) for run in plan.runs()]  # once, as a key may be drawn at random
    failures = _do_missing_runs(plan, runs, folder, jobs, scheduler, progress or (lambda line: None))
    findings = _gather(plan, runs, folder, failures)
    write_table(findings.table, folder / "results.csv")
    write_report(plan, findings, folder)
    causes = {run: failure.cause for run, failure in findings.failures.items()}
    summary = [headline(plan, aligned(plan, findings.table)), findings.other_release]
    return StudyResult(findings.table, causes, "\n\n".join(filter(None, summary)))


def _do_missing_runs(
    plan: Study,
    all_runs: list[Run],
    folder: Path,
    jobs: int,
    scheduler: str | None,
    progress: Callable[[str], object],
) -> dict[str, Failure]:
    """The failures, by key."""
    runs, datasets = {run.key: run for run in all_runs}, plan.data
    missing = _runs_to_do(list(runs.values()), folder)
    progress(f"{len(runs)} runs, of which {len(runs) - len(missing)} are done already")
    if scheduler is not None and missing:
        outcomes = executors.on_cluster(missing, datasets, scheduler)
    elif jobs > 1:
        outcomes = executors.in_processes(missing, datasets, jobs)
    else:
        outcomes = executors.in_this_process(missing, datasets)

    failures = {}
    with closing(outcomes):
        for count, (run, outcome) in enumerate(outcomes, start=1):
            if isinstance(outcome, Failure):
                failures[run.key] = outcome
            else:
                write_run(folder, run, outcome)
            progress(f"{count} of {len(missing)}: {run}" + (" failed" if run.key in failures else ""))
    return failures


def _runs_to_do(runs: list[Run], folder: Path) -> list[Run]:
    """A finished study stands as its release did it. Any other is done by this one alone, so that it compares alike."""
    releases = {run.key: release_of(stored) for run in runs if (stored := read_run(folder, run))}
    if len(releases) == len(runs) and len(set(releases.values())) == 1:
        return []
    outdated = [run for run in runs if releases.get(run.key) not in (None, version("b2m_torch"))]
    for run in outdated:
        set_aside(folder, run, releases.pop(run.key))
    if outdated:
        note(f"{len(outdated)} runs of another release are done again. Their files are kept in {folder / 'earlier'}.")
    return [run for run in runs if run.key not in releases]


def _gather(plan: Study, runs: list[Run], folder: Path, failures: dict[str, Failure]) -> Findings:
    records, findings, later_figures = [], Findings(), [*SET_MEASURES, *plan.measures]
    for run in runs:
        if run.key in failures:
            findings.failures[str(run)] = failures[run.key]
        elif stored := read_run(folder, run):
            about = run.data_name, run.method.name, run.method.model.name, run.method.strategy.name, run.seed
            records += [dict(zip(ABOUT, about, strict=False)) | step | {"run": run.key} for step in stored["rounds"]]
            findings.versions.add(", ".join(f"{name} {number}" for name, number in stored["versions"].items()))
            findings.releases.add(release_of(stored))
            if stored["portrait"] and run.method.model.name != "frequency":
                findings.model_summaries[run.data_name, run.method.name] = stored["portrait"]
            if "reliability" in stored and run.budget == plan.schedules[-1][1]:
                findings.reliability.setdefault((run.data_name, run.method.name), []).append(stored["reliability"])
    table = pd.DataFrame(records, columns=[*ABOUT, *FIRST_FIGURES, "run", *later_figures])
    table = table.astype(dict.fromkeys(FIRST_FIGURES + later_figures, float))
    order = {"dataset": list(plan.data), "method": [method.name for method in plan.methods]}
    table = table.astype({column: pd.CategoricalDtype(names) for column, names in order.items()})
    findings.table = table.sort_values(["dataset", "method", "seed", "labelled"], ignore_index=True)
    return findings
