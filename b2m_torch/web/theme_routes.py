"""Finding, keeping and dropping themes."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from b2m_torch.labelling.live.teacher_orders import Connection
from b2m_torch.labelling.methods.themes import MOST_THEMES
from b2m_torch.labelling.store.themes import Choice
from b2m_torch.web.dependencies import OWNER_ONLY, Name, Run, TheOwner, TheProject

router = APIRouter(prefix="/api")


class Search(BaseModel):
    n: Annotated[int, Field(ge=1, le=MOST_THEMES)] = 40
    connection: Connection | None = None
    stop_words: Annotated[str, Field(max_length=50_000)] = ""


class Kept(BaseModel):
    number: int
    name: Name


class Dropped(BaseModel):
    number: int


@router.get("/themes", dependencies=OWNER_ONLY)
def themes(project: TheProject) -> Any:
    return project.open_themes()


@router.get("/theming", dependencies=OWNER_ONLY)
def state(project: TheProject) -> Any:
    return project.theming.state


@router.post("/theming", dependencies=OWNER_ONLY)
def find(search: Search, project: TheProject) -> None:
    project.theming.start("find", search.n, search.connection and search.connection.model_dump(), search.stop_words)


@router.delete("/theming", dependencies=OWNER_ONLY)
def stop(run: Run, project: TheProject) -> None:
    with project.theming.as_seen(run.seen):
        project.theming.stop()


@router.post("/themes/keep", dependencies=OWNER_ONLY)
def keep(kept: list[Kept], owner: TheOwner) -> Any:
    return owner.keep_themes([Choice(own.number, own.name) for own in kept])


@router.post("/themes/drop", dependencies=OWNER_ONLY)
def drop(dropped: Dropped, owner: TheOwner) -> Any:
    return owner.drop_theme(dropped.number)
