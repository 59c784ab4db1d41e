"""Shares, drift and the report. Anyone with a link may see the shares."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from b2m_torch.labelling.analysing.report_choices import MOST_QUOTES, N_QUOTES, Choices
from b2m_torch.web.dependencies import OWNER_ONLY, Asker, Name, TheProject, TheWorkspace
from b2m_torch.web.start_routes import Source

router = APIRouter(prefix="/api")


class Wanted(BaseModel):
    by: str | None = None
    weights: str | None = None
    date_column: str | None = None
    day_first: bool | None = None

    @property
    def dates(self) -> dict[str, Any]:
        return self.model_dump(include={"date_column", "day_first"})


class WantedReport(BaseModel):
    title: Name | None = None
    summary: str | None = None
    by: list[str] | None = None
    period: str | None = None
    tags: list[str] | None = None
    quotes: Annotated[int, Field(ge=0, le=MOST_QUOTES)] = N_QUOTES
    not_quoted: list[str] | None = None
    weights: str | None = None
    date_column: str | None = None
    day_first: bool | None = None


class CheckedFile(Source):
    seen: int  # from its check
    with_clashing: bool = False  # whether rows whose ids other items have come in under new ones


@router.get("/splits")
def splits(project: TheProject) -> Any:
    return project.analyst.splits()


@router.post("/shares")
def shares(wanted: Wanted, project: TheProject) -> Any:
    return project.analyst.shares(wanted.by, wanted.weights, wanted.dates)


@router.post("/report", dependencies=OWNER_ONLY)
def report(wanted: WantedReport, project: TheProject) -> Any:
    return project.analyst.report(Choices(**wanted.model_dump()))


@router.post("/drift", dependencies=OWNER_ONLY)
def drift(source: Source, project: TheProject, workspace: TheWorkspace) -> Any:
    with workspace.naming_uploads():
        return project.analyst.look_at_items(source.path, source.encoding)


@router.post("/items", dependencies=OWNER_ONLY)
def add_items(source: CheckedFile, project: TheProject, person: Asker, workspace: TheWorkspace) -> Any:
    with workspace.naming_uploads():
        return project.analyst.add_items(person.name, source.path, source.encoding, source.seen, source.with_clashing)
