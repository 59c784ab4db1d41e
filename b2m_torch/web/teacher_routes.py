"""An LLM as the project's teacher. Only the owner names where texts go."""

from typing import Any

from fastapi import APIRouter
from starlette.responses import FileResponse

from b2m_torch.errors import InputError
from b2m_torch.labelling.live.teacher_orders import Order, Share, Suffix, mix_path
from b2m_torch.web.dependencies import OWNER_ONLY, Run, TheOwner, TheProject

router = APIRouter(prefix="/api", dependencies=OWNER_ONLY)


@router.get("/teacher")
def state(project: TheProject) -> Any:
    return project.teacher_state()


@router.post("/teacher/size")
def size(order: Order, project: TheProject) -> Any:
    """The size is the reply, and no part of the job's state, so that it belongs to the tab that asked."""
    return project.teacher_size(order)


@router.post("/teacher")
def start(order: Order, owner: TheOwner) -> None:
    owner.start_teacher(order)


@router.delete("/teacher")
def stop(run: Run, project: TheProject, at_once: bool = False) -> None:
    with project.teacher.as_seen(run.seen):
        if at_once:
            project.teacher.stop()
        else:
            project.teacher.stop_gently()


@router.get("/teacher/file")
def mix_file(share: Share, suffix: Suffix, project: TheProject) -> FileResponse:
    path = mix_path(project.folder, share, suffix)
    if not path.is_file():
        raise InputError("That file is gone. Choose its row of the verdict again.")
    return FileResponse(path, media_type="application/octet-stream")
