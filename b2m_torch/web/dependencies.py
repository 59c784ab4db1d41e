"""What the page's routes take: who asks, and the open project."""

from collections.abc import AsyncIterator
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel, Field

from b2m_torch.errors import IS_FOR_THE_PAGE
from b2m_torch.labelling.live import as_seen
from b2m_torch.labelling.live.open_project import OpenProject
from b2m_torch.labelling.live.owner import Owner
from b2m_torch.web.links import Links, Person
from b2m_torch.web.workspace import Workspace


class Run(BaseModel):
    seen: str  # from the state of the job that is to stop


async def _for_the_page() -> AsyncIterator[None]:
    """Messages then name the page's controls, and no flag."""
    token = IS_FOR_THE_PAGE.set(True)
    try:
        yield
    finally:
        IS_FOR_THE_PAGE.reset(token)


async def _person(request: Request) -> Person:
    return request.state.person


async def _require_owner(request: Request) -> None:
    if not request.state.person.is_owner:
        raise HTTPException(403, "Only the owner's link can do that.")


async def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


async def _links(request: Request) -> Links:
    return request.app.state.links


async def _project(request: Request) -> OpenProject:
    if (project := request.app.state.workspace.project) is None:
        raise HTTPException(409, "There is no project yet.")
    if (seen := request.headers.get("x-project")) is not None:  # the example and one's own take turns on one address
        as_seen.require(unquote(seen), project.name, "Another project is open now")
    return project


async def _acting_owner(request: Request) -> Owner:
    return (await _project(request)).owner(request.state.person.name)


FOR_THE_PAGE = [Depends(_for_the_page)]
OWNER_ONLY = [Depends(_require_owner)]
Asker = Annotated[Person, Depends(_person)]
TheWorkspace = Annotated[Workspace, Depends(_workspace)]
TheLinks = Annotated[Links, Depends(_links)]
TheProject = Annotated[OpenProject, Depends(_project)]
TheOwner = Annotated[Owner, Depends(_acting_owner)]
Name = Annotated[str, Field(max_length=200)]
