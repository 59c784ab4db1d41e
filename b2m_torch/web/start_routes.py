"""Making a project or trying the example, which only the owner may."""

import hashlib
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel

from b2m_torch.data.images import looks_like_image
from b2m_torch.errors import EncoderError, InputError
from b2m_torch.io.cells import TABLE_SUFFIXES
from b2m_torch.io.documents import DOCUMENT_SUFFIXES
from b2m_torch.io.files import format_suffix
from b2m_torch.io.office import OFFICE_SUFFIXES
from b2m_torch.io.tag_lists import as_typed, typed_tags
from b2m_torch.labelling.live import stand_in
from b2m_torch.web.dependencies import OWNER_ONLY, Asker, TheWorkspace

MOST_ENTRIES = 500  # of a folder

router = APIRouter(prefix="/api", dependencies=OWNER_ONLY)


class Source(BaseModel):
    path: Path
    encoding: str | None = None
    header: bool | None = None


class Making(BaseModel):
    making: str = ""  # an id that the page chooses for one attempt to make a project


class Plan(Source, Making):
    roles: dict[str, Literal["text", "image", "id", "answers", "guesses", "feature", "shown", "ignored"]]
    tags: str  # one on each line, with any description after " = "
    parents: dict[str, str] = {}  # from an uploaded list
    optional: list[str] = []  # as the preview gave them
    encoder: str | None = None


class Filling(BaseModel):
    kind: stand_in.Kind


@router.put("/upload")
async def upload(name: str, request: Request, workspace: TheWorkspace) -> Path:
    """The body is the file. The guard limits its size. The path names its content, so no other upload replaces it."""
    name = re.sub(r"[^\w. ()-]", "_", name)[-60:].lstrip(". ") or "upload"
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=workspace.uploads) as folder:
        draft = Path(folder) / name
        with draft.open("wb") as file:
            async for part in request.stream():
                file.write(part)
                digest.update(part)
        path = workspace.uploads / digest.hexdigest()[:16] / name
        path.parent.mkdir(exist_ok=True)
        if not path.exists():
            draft.replace(path)
    return path


@router.get("/folder")
def folder(path: str = ".") -> dict[str, Any]:
    try:
        place = Path(path).expanduser().resolve()
        entries = sorted(entry for entry in place.iterdir() if not entry.name.startswith("."))
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or 'This is no folder'}.") from None
    tables = [entry for entry in entries if format_suffix(entry) in set(TABLE_SUFFIXES) - set(OFFICE_SUFFIXES)]
    return {
        "path": place,
        "parent": place.parent if place.parent != place else None,
        "folders": [(entry.name, entry) for entry in entries if entry.is_dir()][:MOST_ENTRIES],
        "tables": [(entry.name, entry) for entry in tables][:MOST_ENTRIES],
        "n_images": sum(map(looks_like_image, entries)),
        "n_texts": sum(entry.suffix.lower() in DOCUMENT_SUFFIXES and entry.name[:2] != "~$" for entry in entries),
    }


@router.post("/preview")
def preview(source: Source, workspace: TheWorkspace) -> Any:
    with workspace.starter() as starter:
        return starter.preview(source.path, source.encoding, source.header)


@router.post("/tag-list")
def tag_list(source: Source, workspace: TheWorkspace) -> dict[str, Any]:
    with workspace.starter() as starter:
        scheme = starter.tag_list(source.path, source.encoding)
    return {"typed": as_typed(scheme), "parents": scheme.parents}


@router.post("/project")
def create(plan: Plan, workspace: TheWorkspace) -> None:
    """A refusal names the part of the form that it is about."""
    part = "tags"
    try:
        if scheme := typed_tags(plan.tags) if plan.tags.strip() else None:
            scheme = replace(scheme, parents=plan.parents | scheme.parents).only(scheme.names)
        part, options = "columns", plan.model_dump(include={"encoder", "encoding", "header", "optional"})
        workspace.create(plan.path, dict(plan.roles), options | {"labels": scheme}, plan.making)
    except InputError as error:
        raise HTTPException(
            400, str(error), {"X-Part": "encoder" if isinstance(error, EncoderError) else part}
        ) from None


@router.delete("/making")
def stop_making(attempt: Making, workspace: TheWorkspace) -> None:
    workspace.stop_making(attempt.making)


@router.post("/example")
def open_example(attempt: Making, workspace: TheWorkspace) -> None:
    workspace.open_example(attempt.making)


@router.post("/example/answers")
def fill_in_example(filling: Filling, workspace: TheWorkspace, person: Asker) -> dict[str, Any]:
    return workspace.fill_in_example(filling.kind, person.name)


@router.delete("/example")
def leave_example(workspace: TheWorkspace) -> None:
    workspace.leave_example()
