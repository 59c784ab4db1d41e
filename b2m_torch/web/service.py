"""A saved tagger behind POST /predict."""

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
from b2m_torch.errors import InputError
from b2m_torch.items.collection import EMBEDDINGS
from b2m_torch.items.layout import Layout
from b2m_torch.tagger.fitted import FittedTagger
from b2m_torch.tagger.tagger import Tagger, fitted_of
from b2m_torch.web.batching import Batcher
from b2m_torch.web.guard import Address, guard
from b2m_torch.web.links import is_same_key

MOST_ITEMS = 1000
MOST_CHARACTERS = 2_000_000  # of all texts in a request
MOST_BODY_BYTES = 32 * 2**20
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
    about = f"Gives each item its tags, with a probability for every tag. {LIMITS}"
    app = FastAPI(title="b2m tagger", description=about, version=version("b2m_torch"), docs_url=None, redoc_url=None)
    guard(
        app,
        address,
        identify=lambda path, given: True if key is None or path == "/health" or is_same_key(key, given) else None,
        most_bytes=lambda _: MOST_BODY_BYTES,
    )
    fitted = fitted_of(tagger)
    fitted.warm_up()  # so that a healthy service is a ready one
    batcher = Batcher(partial(_tagged, fitted))
    promise = fitted.decider.promise
    promised: Any = promise and {"precision": promise.precision, "basis": promise.basis}

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post(
        "/predict",
        response_model_exclude_none=True,
        dependencies=[Depends(HTTPBearer(auto_error=False))] if key else [],
    )
    async def predict(request: Items) -> Predictions:
        cost = sum(IMAGE_COST if fitted.layout.image_column else ITEM_COST + len(str(own)) for own in request.items)
        predictions = await asyncio.wrap_future(batcher.submit(request.items, cost)) if request.items else []
        return Predictions(predictions=predictions, source=fitted.predictor.source, tagger=tagger_id, promise=promised)

    return app


def _tagged(tagger: FittedTagger, requests: list[list[Any]]) -> list[list[Tagged]]:
    """Only plain texts are read together: in a table, one client's cells could decide how another's are read."""
    joined = [item for items in requests for item in items]
    are_plain = not tagger.layout.image_column and all(isinstance(item, str) for item in joined)
    parts = []
    for items in [joined] if are_plain else requests:
        with tempfile.TemporaryDirectory() as folder:
            parts.append(tagger.read(_source(items, tagger.layout, Path(folder))))
        if len(parts[-1]) != len(items):
            raise InputError("These items look like another tool's export. Send only the tagger's columns.")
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
