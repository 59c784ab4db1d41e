"""What anyone with a link may do."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, Field

from b2m_torch._utils.limits import MAX_LABELS
from b2m_torch.data.images import thumbnail
from b2m_torch.io.tag_cells import Answer
from b2m_torch.labelling.live.offers import MOST_AT_ONCE, Filters, Kind, Mode
from b2m_torch.web.dependencies import Asker, TheProject

LARGEST_PICTURE = 1600

router = APIRouter(prefix="/api")


class Wanted(BaseModel):
    kind: Kind = "informative"
    tag: int | None = None


class Item(BaseModel):
    item: str


class Sent(BaseModel):
    request: Annotated[str, Field(min_length=8, max_length=64)]  # chosen by the page, and the same in a repeat


class InView(Sent):
    n_tags: Annotated[int, Field(le=10 * MAX_LABELS)] = 0  # stored ones that the page knew of
    unshown: list[int] = []  # among those, for being removed
    merged: dict[int, int] = {}  # and those that were shown as part of another

    @property
    def shown(self) -> dict[int, int]:
        return {tag: self.merged.get(tag, tag) for tag in set(range(self.n_tags)) - set(self.unshown)}


class ItemAnswer(Item, InView):
    present: list[int]
    unsure: list[int] = []
    settles: bool = False
    seen: list[int] | None = None  # the answers that stood, from its card
    position: int | None = None  # likewise


class TagAnswer(InView):
    items: Annotated[list[str], Field(min_length=1, max_length=MOST_AT_ONCE)]
    tag: int
    is_given: bool
    seen: dict[str, list[int]] = {}  # by item
    positions: dict[str, int] = {}  # likewise


class Looked(BaseModel):
    position: int
    settles: bool


class Postponed(Item, Sent):
    position: int | None = None


class Question(Item):
    tags: Annotated[list[int], Field(max_length=10)]


@router.post("/next")
def next_card(wanted: Wanted, project: TheProject, person: Asker) -> Any:
    if (wanted.kind == "hunt") != (wanted.tag is not None):
        raise HTTPException(422, "A hunt, and only a hunt, has a tag.")
    return project.next(person.name, Mode(wanted.kind, wanted.tag))


@router.post("/open")
def open_card(chosen: Item, project: TheProject, person: Asker) -> Any:
    return project.open(person.name, chosen.item)


@router.post("/look")
def look(looked: Looked, project: TheProject, person: Asker) -> Any:
    return project.look(person.name, looked.position, settles=looked.settles)


@router.post("/answer")
def answer(said: ItemAnswer, project: TheProject, person: Asker) -> None:
    given = Answer(said.present, said.unsure)
    project.answer(said.request, person.name, said.item, given, said.shown, said.settles, said.seen, said.position)


@router.post("/answer-tag")
def answer_tag(said: TagAnswer, project: TheProject, person: Asker) -> Any:
    items = {item: said.seen.get(item) for item in said.items}
    shown = said.shown or None
    return project.answer_tag(said.request, person.name, items, said.tag, said.is_given, shown, said.positions)


@router.post("/postpone")
def postpone(postponed: Postponed, project: TheProject, person: Asker) -> None:
    project.postpone(postponed.request, person.name, postponed.item, postponed.position)


@router.post("/give-back")
def give_back(held: Item, project: TheProject, person: Asker) -> None:
    project.give_back(person.name, held.item)


@router.post("/explain")
def explain(question: Question, project: TheProject) -> Any:
    return project.model.explain(question.item, question.tags)


@router.post("/passages")
def passages(chosen: Item, project: TheProject) -> Any:
    return project.passages(chosen.item)


@router.post("/browse")
def browse(filters: Filters, project: TheProject) -> Any:
    return project.model.browse(filters)


@router.get("/image")
def image(
    item: str, project: TheProject, side: Annotated[int, Field(ge=16, le=LARGEST_PICTURE)] = LARGEST_PICTURE
) -> Response:
    """By an item's id and never by a path. It is encoded anew, so nothing but a picture can leave."""
    if not (path := project.image_path(item)) or not (picture := thumbnail(path, side)):
        raise HTTPException(404, "This item's image cannot be read.")
    return Response(picture, media_type="image/jpeg")


@router.get("/tally")
def tally(project: TheProject) -> Any:
    return project.tally()


@router.get("/quality")
def quality(project: TheProject) -> Any:
    return project.analyst.quality()


@router.get("/curve")
def curve(project: TheProject) -> Any:
    return project.analyst.curve()


@router.get("/promises")
def promises(project: TheProject) -> Any:
    return project.analyst.promises()
