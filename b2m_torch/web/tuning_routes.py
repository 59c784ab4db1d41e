"""Fine-tuning, which only the owner may start."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.responses import FileResponse

from b2m_torch.errors import InputError
from b2m_torch.labelling.live.tuning_steps import EXPORT
from b2m_torch.web.dependencies import OWNER_ONLY, TheProject

router = APIRouter(prefix="/api", dependencies=OWNER_ONLY)


class Step(BaseModel):
    step: Literal["tune", "undo", "export"]


@router.get("/tuning")
def state(project: TheProject) -> Any:
    return project.tuning.state


@router.post("/tuning")
def start(wanted: Step, project: TheProject) -> None:
    project.tuning.start(wanted.step)


@router.delete("/tuning")
def stop(project: TheProject) -> None:
    project.tuning.stop()


@router.get("/tuning/export")
def exported(project: TheProject) -> FileResponse:
    if project.tuning.state["step"] != "export" or not project.tuning.state["result"]:
        raise InputError("The classifier is not ready. Make it again.")
    return FileResponse(project.folder / EXPORT, media_type="application/octet-stream")
