"""Shares, drift and the report. Anyone with a link may see the shares."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from b2m_torch.web.dependencies import OWNER_ONLY, Name, TheProject, TheWorkspace
from b2m_torch.web.start_routes import Source

router = APIRouter(prefix="/api")


class Wanted(BaseModel):
    by: str | None = None
    title: Name | None = None
    date_column: str | None = None
    day_first: bool | None = None

    @property
    def dates(self) -> dict[str, Any]:
        return self.model_dump(include={"date_column", "day_first"})


@router.get("/splits")
def splits(project: TheProject) -> Any:
    return project.model.splits()


@router.post("/shares")
def shares(wanted: Wanted, project: TheProject) -> Any:
    return project.model.shares(wanted.by, wanted.dates)


@router.post("/report", dependencies=OWNER_ONLY)
def report(wanted: Wanted, project: TheProject) -> Response:
    return Response(project.model.report(wanted.title, wanted.dates), media_type="application/octet-stream")


@router.post("/drift", dependencies=OWNER_ONLY)
def drift(source: Source, project: TheProject, workspace: TheWorkspace) -> Any:
    with workspace.naming_uploads():
        return project.model.drift(source.path, source.encoding)


@router.post("/items", dependencies=OWNER_ONLY)
def add_items(source: Source, project: TheProject, workspace: TheWorkspace) -> int:
    with workspace.naming_uploads():
        return project.model.add_items(source.path, source.encoding)
