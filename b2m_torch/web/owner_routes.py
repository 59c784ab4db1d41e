"""What only the owner may do to a project: change its tags, hand out links, and take its files away."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from b2m_torch.web.dependencies import OWNER_ONLY, Name, TheLinks, TheOwner, TheProject

router = APIRouter(prefix="/api", dependencies=OWNER_ONLY)
OWN_SUFFIXES = {"tagger": "pt", "codebook": "html"}  # of the downloads that are no table


class AsSeen(BaseModel):
    seen: int  # names the list of tags that the person had before them


class NewTag(BaseModel):
    name: Name
    description: Annotated[str, Field(max_length=2000)] = ""


class Tag(NewTag, AsSeen):
    parent: int | None = None


class Merge(AsSeen):
    into: int


class Named(BaseModel):
    name: Name


class Link(Named):
    seen: str  # its key


class Group(Named, AsSeen):
    tags: list[int]  # none ends the group


class Overlap(BaseModel):
    share: Annotated[float, Field(ge=0, le=1)]


class Promised(BaseModel):
    precision: Annotated[float, Field(gt=0, lt=1)] | None = None


class File(Promised):
    content: Literal["tagged", "answers", "analysis", "tagger", "codebook"]
    suffix: Literal["csv", "xlsx", "jsonl", "parquet"] = "csv"


@router.post("/tags")
def add_tag(tag: NewTag, owner: TheOwner) -> Any:
    return owner.add_tag(tag.name, tag.description)


@router.put("/tags/{position}")
def edit_tag(position: int, tag: Tag, owner: TheOwner) -> Any:
    return owner.edit_tag(position, tag.name, tag.description, tag.parent, tag.seen)


@router.post("/tags/{position}/merge")
def merge_tag(position: int, merge: Merge, owner: TheOwner) -> Any:
    return owner.merge_tag(position, merge.into, merge.seen)


@router.delete("/tags/{position}")
def remove_tag(position: int, tags: AsSeen, owner: TheOwner) -> Any:
    return owner.remove_tag(position, tags.seen)


@router.put("/group")
def set_group(group: Group, owner: TheOwner) -> Any:
    return owner.set_group(group.name, group.tags, group.seen)


@router.get("/links")
def keys(links: TheLinks) -> list[tuple[str, str]]:
    return list(links.people.items())


@router.post("/links")
def add_link(person: Named, links: TheLinks) -> None:
    links.add(person.name)


@router.delete("/links")
def revoke_link(link: Link, links: TheLinks, project: TheProject) -> None:
    links.revoke(link.name, link.seen)
    project.give_back(link.name)


@router.put("/overlap")
def set_overlap(overlap: Overlap, owner: TheOwner) -> Any:
    return owner.set_overlap(overlap.share)


@router.put("/promise")
def set_promise(promise: Promised, owner: TheOwner) -> Any:
    return owner.promise(promise.precision)


@router.post("/file")
def download(file: File, project: TheProject) -> Response:
    name = f"{file.content}.{OWN_SUFFIXES.get(file.content, file.suffix)}"
    return Response(project.analyst.file(name, file.precision), media_type="application/octet-stream")
