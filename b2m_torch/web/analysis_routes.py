"""Themes, shares, drift and the report. Anyone with a link may see the shares."""

from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from b2m_torch.labelling.analysing.methods import MOST_THEMES
from b2m_torch.labelling.live.teacher_orders import Connection
from b2m_torch.labelling.store.themes import Choice
from b2m_torch.web.dependencies import OWNER_ONLY, Name, TheProject, TheWorkspace
from b2m_torch.web.start_routes import Source

router = APIRouter(prefix="/api")


class Search(BaseModel):
    n: Annotated[int, Field(ge=1, le=MOST_THEMES)] = 40
    connection: Connection | None = None


class Kept(BaseModel):
    number: int
    name: Name


class Dropped(BaseModel):
    numbers: list[int]
    undo: bool = False


class Wanted(BaseModel):
    by: str | None = None
    title: Name | None = None
    date_column: str | None = None
    day_first: bool | None = None

    @property
    def dates(self) -> dict[str, Any]:
        return self.model_dump(include={"date_column", "day_first"})


@router.get("/themes", dependencies=OWNER_ONLY)
def themes(project: TheProject) -> Any:
    return project.open_themes()


@router.get("/theming", dependencies=OWNER_ONLY)
def state(project: TheProject) -> Any:
    return project.theming.state


@router.post("/theming", dependencies=OWNER_ONLY)
def find(search: Search, project: TheProject) -> None:
    project.theming.start("find", search.n, search.connection and search.connection.model_dump())


@router.delete("/theming", dependencies=OWNER_ONLY)
def stop(project: TheProject) -> None:
    project.theming.stop()


@router.post("/themes/keep", dependencies=OWNER_ONLY)
def keep(kept: list[Kept], project: TheProject) -> list[str]:
    return project.keep_themes([Choice(own.number, own.name) for own in kept])


@router.post("/themes/drop", dependencies=OWNER_ONLY)
def drop(dropped: Dropped, project: TheProject) -> None:
    project.drop_themes(dropped.numbers, undo=dropped.undo)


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
