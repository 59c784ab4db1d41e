"""A saved tagger behind POST /predict and POST /passages."""

import asyncio
import base64
import binascii
import tempfile
from functools import partial, reduce
from importlib.metadata import version
from operator import add
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

from b2m_torch._utils.progress import carry_on
from b2m_torch.data.images import read_image
from b2m_torch.data.items import Items as ReadItems
from b2m_torch.errors import InputError
from b2m_torch.items.collection import EMBEDDINGS
from b2m_torch.items.layout import Layout
from b2m_torch.tagger.arguments import with_indents
from b2m_torch.tagger.fitted import FittedTagger
from b2m_torch.tagger.passages import check_has_texts, passages_of
from b2m_torch.tagger.tagger import Tagger, fitted_of
from b2m_torch.web.batching import Batcher
from b2m_torch.web.guard import Address, guard
from b2m_torch.web.links import is_same_key

MOST_ITEMS = 1000
MOST_CHARACTERS = 2_000_000  # of all texts in a request
MOST_BODY_BYTES = 32 * 2**20
MOST_PASSAGES = 50_000  # in a reply
MOST_PER_TAG = 50
ITEM_COST, IMAGE_COST = 100, 4000  # as characters of text
LIMITS = (
    f"A request may have up to {MOST_ITEMS:,} items, {MOST_CHARACTERS:,} characters of text "
    f"and {MOST_BODY_BYTES // 2**20} MiB."
)


class Items(BaseModel):
    items: Annotated[
        list[Any],
        Field(
            max_length=MOST_ITEMS,
            description="Texts; images in base64; objects with the tagger's columns; or lists of numbers.",
            examples=[["I was charged twice"]],
        ),
    ]


class PassageRequest(Items):
    tags: list[str] | None = Field(None, description="By default, the tags that each item is given.")
    n: int = Field(1, ge=1, le=MOST_PER_TAG, description="How many passages for each item and tag.")


class Passage(BaseModel):
    tag: str
    start: int = Field(description="In Unicode code points, from 0.")
    end: int
    text: str
    score: float = Field(description="From 0 to 1.")
    page: int | None = Field(None, description="From 1, for a text that b2m has read from a PDF.")


class Passages(BaseModel):
    passages: list[list[Passage]] = Field(description="A list for each item, in order, with its best first.")
    source: str = Field(description="Always 'model': no person has chosen them.")
    tagger: str = Field(description="Its id: the first 16 digits of its file's SHA-256.")


class Tagged(BaseModel):
    tags: list[str]
    to_check: list[str] | None = Field(
        None, description="Likely tags that the tagger's promise holds back, if it has one."
    )
    probabilities: dict[str, float]


class Predictions(BaseModel):
    predictions: list[Tagged] = Field(description="One for each item, in order.")
    source: str = Field(description="'model', or 'guess from the names' if the tagger has seen no answers.")
    tagger: str = Field(description="Its id: the first 16 digits of its file's SHA-256.")
    promise: dict[str, float | str] | None = Field(None, description="Its precision and what that rests on, if any.")


def service_app(tagger: Tagger, address: Address, key: str | None, tagger_id: str = "") -> FastAPI:
    about = f"Gives each item its tags, with a probability for every tag, or the passages behind them. {LIMITS}"
    app = FastAPI(title="b2m tagger", description=about, version=version("b2m_torch"), docs_url=None, redoc_url=None)
    guard(
        app,
        address,
        identify=lambda path, given: True if key is None or path == "/health" or is_same_key(key, given) else None,
        most_bytes=lambda _: MOST_BODY_BYTES,
    )
    fitted = fitted_of(tagger)
    fitted.warm_up()  # so that a healthy service is a ready one
    batcher = Batcher(partial(_replies, fitted))
    promise = fitted.decider.promise
    promised: Any = promise and {"precision": promise.precision, "basis": promise.basis}

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    async def reply_to(request: Items) -> Any:
        cost = sum(IMAGE_COST if fitted.layout.image_column else ITEM_COST + len(str(own)) for own in request.items)
        return await asyncio.wrap_future(batcher.submit(request, cost)) if request.items else []

    needs = [Depends(HTTPBearer(auto_error=False))] if key else []

    @app.post("/predict", response_model_exclude_none=True, dependencies=needs)
    async def predict(request: Items) -> Predictions:
        predictions = await reply_to(request)
        return Predictions(predictions=predictions, source=fitted.predictor.source, tagger=tagger_id, promise=promised)

    @app.post("/passages", response_model_exclude_none=True, dependencies=needs)
    async def passages(request: PassageRequest) -> Passages:
        check_has_texts(fitted)
        n_tags = 1 if request.tags is None else len(set(request.tags))
        if len(request.items) * n_tags * request.n > MOST_PASSAGES:
            raise InputError(f"A request may ask for up to {MOST_PASSAGES:,} passages: items times tags times n.")
        return Passages(passages=await reply_to(request), source="model", tagger=tagger_id)

    return app


def _replies(tagger: FittedTagger, requests: list[Items]) -> list[Any]:
    """Those that ask for tags are answered together."""
    for_tags = [request.items for request in requests if not isinstance(request, PassageRequest)]
    tagged = iter(_tagged(tagger, for_tags) if for_tags else [])
    return [_passages(tagger, own) if isinstance(own, PassageRequest) else next(tagged) for own in requests]


def _passages(tagger: FittedTagger, request: PassageRequest) -> list[list[Passage]]:
    source, items = _read(tagger, request.items)
    table = passages_of(tagger, items, request.tags, request.n)
    replies: list[list[Passage]] = [[] for _ in request.items]
    for row in with_indents(table, source, tagger.layout).round({"score": 6}).to_dict("records"):
        replies[row.pop("item")].append(Passage(**row))
    return replies


def _read(tagger: FittedTagger, sent: list[Any]) -> tuple[Any, ReadItems]:
    """The table of what a client has sent, and its items."""
    with tempfile.TemporaryDirectory() as folder:
        source = _source(sent, tagger.layout, Path(folder))
        items = tagger.read(source)
    if len(items) != len(sent):
        raise InputError("These items look like another tool's export. Send only the tagger's columns.")
    return source, items


def _tagged(tagger: FittedTagger, requests: list[list[Any]]) -> list[list[Tagged]]:
    """Only plain texts are read together: in a table, one client's cells could decide how another's are read."""
    joined = [item for items in requests for item in items]
    are_plain = not tagger.layout.image_column and all(isinstance(item, str) for item in joined)
    parts = [_read(tagger, items)[1] for items in ([joined] if are_plain else requests)]
    names, decisions = np.array(tagger.scheme.names, object), tagger.tagged(reduce(add, parts)).decisions
    replies = (
        Tagged(
            tags=names[given].tolist(),
            to_check=names[to_check].tolist() if tagger.decider.promise else None,
            probabilities=dict(zip(names, p.astype(float).round(6).tolist(), strict=True)),
        )
        for p, given, to_check in zip(*decisions, strict=True)
    )
    return [[next(replies) for _ in items] for items in requests]


def _source(items: list[Any], layout: Layout, folder: Path) -> Any:
    """As the tagger takes them. Nothing that a client sends is ever taken for a path."""
    if all(isinstance(item, list) for item in items):
        try:
            return np.array(items, float)
        except (ValueError, TypeError, OverflowError):
            raise InputError("Lists must hold numbers only, and all have the same length.") from None
    column = layout.list_column
    if not all(isinstance(item, dict) or (isinstance(item, str) and column) for item in items):
        raise InputError(f"Each item must be {'a string, or ' * bool(column)}an object with the tagger's columns.")
    rows = [item if isinstance(item, dict) else {column: item} for item in items]
    known = {*layout.source_columns, *layout.chosen.features, layout.guess_column, EMBEDDINGS}
    rows = [{name: cell for name, cell in row.items() if name in known} for row in rows]
    if column and (lacking := [n for n, row in enumerate(rows) if column not in row]):
        raise InputError(f"Item {lacking[0]} has no {column!r}.")
    if layout.image_column:
        rows = [row | {column: _saved_image(row[column], folder, n)} for n, row in enumerate(rows)]
    if sum(len(cell) for row in rows for cell in row.values() if isinstance(cell, str)) > MOST_CHARACTERS:
        raise InputError(f"That is too much text. {LIMITS}")
    return pd.DataFrame(rows)


def _saved_image(cell: object, folder: Path, number: int) -> str:
    path = folder / f"{number}.png"
    carry_on()
    try:
        path.write_bytes(base64.b64decode(str(cell).rpartition("base64,")[2]))
    except (binascii.Error, ValueError):
        path.touch()
    if read_image(path) is None:
        raise InputError(f"Item {number} is no image in base64.")
    return str(path)
