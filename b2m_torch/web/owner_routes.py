"""What only the owner may do to a project: change its tags, hand out links, and take its files away."""

from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from b2m_torch.web.dependencies import OWNER_ONLY, Name, TheLinks, TheProject

router = APIRouter(prefix="/api", dependencies=OWNER_ONLY)


class Tag(BaseModel):
    name: Name
    description: Annotated[str, Field(max_length=2000)] = ""
    parent: int | None = None


class Merge(BaseModel):
    into: int


class Named(BaseModel):
    name: Name


class Group(Named):
    tags: list[int]  # none ends the group


class Overlap(BaseModel):
    share: Annotated[float, Field(ge=0, le=1)]


class File(BaseModel):
    content: Literal["tagged", "answers", "tagger"]
    suffix: Literal["csv", "xlsx", "jsonl", "parquet"] = "csv"
    precision: Annotated[float, Field(gt=0, lt=1)] | None = None


@router.post("/tags")
def add_tag(tag: Tag, project: TheProject) -> int:
    return project.add_tag(tag.name, tag.description)


@router.put("/tags/{position}")
def edit_tag(position: int, tag: Tag, project: TheProject) -> None:
    project.edit_tag(position, tag.name, tag.description, tag.parent)


@router.post("/tags/{position}/merge")
def merge_tag(position: int, merge: Merge, project: TheProject) -> None:
    project.merge_tag(position, merge.into)


@router.delete("/tags/{position}")
def remove_tag(position: int, project: TheProject) -> None:
    project.remove_tag(position)


@router.put("/group")
def set_group(group: Group, project: TheProject) -> int:
    return project.set_group(group.name, group.tags)


@router.get("/links")
def keys(links: TheLinks) -> list[tuple[str, str]]:
    return list(links.people.items())


@router.post("/links")
def add_link(person: Named, links: TheLinks) -> None:
    links.add(person.name)


@router.delete("/links")
def revoke_link(person: Named, links: TheLinks, project: TheProject) -> None:
    links.revoke(person.name)
    project.give_back(person.name)


@router.put("/overlap")
def set_overlap(overlap: Overlap, project: TheProject) -> None:
    project.set_overlap(overlap.share)


@router.post("/file")
def download(file: File, project: TheProject) -> Response:
    name = "tagger.pt" if file.content == "tagger" else f"{file.content}.{file.suffix}"
    return Response(project.model.file(name, file.precision), media_type="application/octet-stream")
