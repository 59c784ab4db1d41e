"""A person's own list of what they did, and its undo and redo. Every button that undoes anything comes here."""

from typing import Any

from fastapi import APIRouter

from b2m_torch.labelling.history.entries import Wanted
from b2m_torch.web.dependencies import Asker, TheProject
from b2m_torch.web.label_routes import Sent

router = APIRouter(prefix="/api")


class Undone(Sent):
    agreed: str = ""  # the question that an earlier reply asked


@router.post("/history")
def history(wanted: Wanted, project: TheProject, person: Asker) -> Any:
    return project.history(person.name, wanted)


@router.post("/undo")
def undo(undone: Undone, project: TheProject, person: Asker) -> Any:
    return project.undo(undone.request, person.name, undone.agreed)


@router.post("/redo")
def redo(sent: Sent, project: TheProject, person: Asker) -> Any:
    return project.redo(sent.request, person.name)
