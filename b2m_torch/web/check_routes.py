"""Yes or no on single tags, which anyone with a link may give."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from b2m_torch.web.dependencies import Asker, TheProject
from b2m_torch.web.label_routes import Item, Sent

router = APIRouter(prefix="/api")


class Aim(BaseModel):
    precision: Annotated[float, Field(gt=0, lt=1)]
    to_check: bool = False  # whether to work off what the promise holds back


class Verdict(Item, Sent):
    key: Annotated[int, Field(ge=-(2**63), lt=2**63)]  # it travels as a string, as JavaScript would round it
    tag: Annotated[int, Field(ge=0)]
    p: Annotated[float, Field(ge=0, le=1)]
    verdict: Literal["1", "0", "?"]
    tags_version: int
    position: int | None = None  # of the item, from its card


@router.post("/checks")
def checks(aim: Aim, project: TheProject) -> Any:
    return project.model.checks(aim.precision, aim.to_check)


@router.post("/answer-check")
def answer_check(said: Verdict, project: TheProject, person: Asker) -> None:
    project.answer_check(
        said.request, person.name, said.item, said.key, said.tag, said.p, said.verdict, said.tags_version, said.position
    )
