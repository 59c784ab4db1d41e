"""Fine-tuning, which only the owner may start."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.responses import FileResponse

from b2m_torch.errors import InputError
from b2m_torch.labelling.live.tuning_steps import EXPORT
from b2m_torch.web.dependencies import OWNER_ONLY, Run, TheOwner, TheProject

router = APIRouter(prefix="/api", dependencies=OWNER_ONLY)


class Step(BaseModel):
    step: Literal["tune", "export"]


class Network(BaseModel):
    seen: str  # from the project's state


@router.get("/tuning")
def state(project: TheProject) -> Any:
    path = project.folder / EXPORT
    return project.tuning.state | {"exported_at": path.stat().st_mtime if path.is_file() else None}


@router.post("/tuning")
def start(wanted: Step, owner: TheOwner) -> None:
    owner.start_tuning(wanted.step)


@router.delete("/tuning/network")
def remove(network: Network, owner: TheOwner) -> Any:
    return owner.remove_network(network.seen)


@router.delete("/tuning")
def stop(run: Run, project: TheProject) -> None:
    with project.tuning.as_seen(run.seen):
        project.tuning.stop()


@router.get("/tuning/export")
def exported(project: TheProject) -> FileResponse:
    if not (project.folder / EXPORT).is_file():
        raise InputError("The classifier is not ready. Make it again.")
    return FileResponse(project.folder / EXPORT, media_type="application/octet-stream")
