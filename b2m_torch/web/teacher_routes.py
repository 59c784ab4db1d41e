"""An LLM as the project's teacher. Only the owner names where texts go."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from b2m_torch.web.dependencies import OWNER_ONLY, TheProject

router = APIRouter(prefix="/api", dependencies=OWNER_ONLY)


class Connection(BaseModel):
    url: str
    model: Annotated[str, Field(min_length=1)]
    key: str = ""
    guidelines: str = ""
    n_nearest: Annotated[int, Field(ge=0, le=50)] = 0


class Job(BaseModel):
    step: Literal["size", "trial", "ask", "examples", "verdict"]
    connection: Connection
    n: Annotated[int, Field(ge=1)] = 400


@router.get("/teacher")
def state(project: TheProject) -> Any:
    return project.teacher.state | {"summary": project.teacher_summary()}


@router.post("/teacher")
def start(job: Job, project: TheProject) -> None:
    project.teacher.start(job.step, job.connection.model_dump(), job.n)


@router.delete("/teacher")
def stop(project: TheProject) -> None:
    project.teacher.stop()
