"""One self-contained HTML page, and each of its figures and tables as files for a paper."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from b2m_torch.plots import curves, model_pictures
from b2m_torch.plots.model_summary import ModelSummary
from b2m_torch.storage.atomic import replacing
from b2m_torch.studies import figures
from b2m_torch.studies.markup import as_latex, as_markdown
from b2m_torch.studies.plan import Study
from b2m_torch.studies.runs import Failure
from b2m_torch.studies.statistics import by_run
from b2m_torch.studies.tables import aligned, all_tables


@dataclass
class Findings:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    failures: dict[str, Failure] = field(default_factory=dict)
    versions: set[str] = field(default_factory=set)
    releases: set[str] = field(default_factory=set)  # of b2m_torch
    model_summaries: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)  # by data set and method
    reliability: dict[tuple[str, str], list[Any]] = field(default_factory=dict)  # likewise: each seed's bins

    @property
    def other_release(self) -> str:
        """A sentence, if the results are not those of the installed release."""
        if not (others := self.releases - {version("b2m_torch")}):
            return ""
        return (
            f"These are the results of b2m_torch {', '.join(sorted(others))}. "
            f"For those of {version('b2m_torch')}, run the study into another folder."
        )


def write_report(study: Study, findings: Findings, folder: Path) -> None:
    tables = all_tables(study, aligned(study, findings.table)) if len(findings.table) else {}
    for name, table in tables.items():
        _write(folder / "tables" / f"{name}.tex", as_latex(table))
        _write(folder / "tables" / f"{name}.md", as_markdown(table))

    images: dict[str, list[dict[str, str]]] = {}
    with curves.plain_text():
        for section, name, caption, figure in _figures(study, findings):
            curves.save(figure, folder / "figures" / f"{name}.pdf")
            curves.save(figure, svg := folder / "figures" / f"{name}.svg")
            image = {"caption": caption, "svg": base64.b64encode(svg.read_bytes()).decode()}
            images.setdefault(section, []).append(image)

    environment = Environment(loader=PackageLoader("b2m_torch.studies", "."), autoescape=True, trim_blocks=True)
    page = environment.get_template("report.html").render(study=study, findings=findings, tables=tables, images=images)
    _write(folder / "report.html", page)


def _figures(study: Study, findings: Findings) -> Iterator[tuple[str, str, str, Figure]]:
    """Each figure's section, file name and caption, and the figure."""
    table, stems = aligned(study, findings.table), _file_stems(list(study.data))
    if (table["model"] != "frequency").any():
        yield "curves", "overview", "The study's measure on each data set", figures.overview(study, table)
    for dataset in table["dataset"].unique():
        figure = figures.learning_curves(study, table, dataset)
        yield "curves", f"curves_{stems[dataset]}", f"Learning curves on {dataset}", figure
    if findings.reliability:
        yield "label_sets", "reliability", "Reliability", figures.reliability(study, findings.reliability)
    if len(table) and by_run(table).index.unique("method").size > 1:
        yield "differences", "differences", "Paired differences", figures.differences(study, table)
    if len(table):
        yield "tags", "recall", "Recall by label rarity", figures.recall_by_rarity(study, table)

    method_stems = _file_stems([method.name for method in study.methods])
    for (dataset, method), stored in findings.model_summaries.items():
        drawn = model_pictures.draw(ModelSummary.from_plain(stored), study.data[dataset].label_names)
        for name, figure in drawn.items():
            yield "pictures", f"{name}_{stems[dataset]}_{method_stems[method]}", f"{method} on {dataset}", figure


def _file_stems(names: list[str]) -> dict[str, str]:
    """Safe in any file system, and different from each other."""
    stems = [re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60] for name in names]
    return {
        name: stem if stem and stems.count(stem) == 1 else f"{stem}_{number}"
        for number, (name, stem) in enumerate(zip(names, stems, strict=True), start=1)
    }


def _write(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
