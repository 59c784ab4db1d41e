"""What the page orders of an LLM, and what a project remembers of that. It never remembers the key."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from b2m_torch.labelling.store.queries import Store
from b2m_torch.teachers.replies import BATCH_SIZE

Share = Annotated[float, Field(ge=0, le=1)]
Suffix = Literal["csv", "xlsx", "jsonl", "parquet"]
MIX_FILES = "tagged-llm-*"


class Connection(BaseModel):
    """`LLM`'s arguments."""

    url: str
    model: Annotated[str, Field(min_length=1)]
    key: str = ""
    guidelines: str = ""
    n_nearest: Annotated[int, Field(ge=0, le=50)] = 0
    batch_size: Annotated[int, Field(ge=1)] = BATCH_SIZE
    token_budget: Annotated[int, Field(ge=1)] | None = None
    price: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


class Order(BaseModel):
    """One job. To run it, `n` is the number of items that its button named, and it takes no more."""

    step: Literal["trial", "ask", "examples", "verdict", "mix"]
    connection: Connection
    n: Annotated[int, Field(ge=0)]
    again: bool = False  # for ask: whether the items with a gap come first
    share: Share = 0  # this and the rest are for a mix
    precision: Annotated[float, Field(gt=0, lt=1)] | None = None
    suffix: Suffix = "csv"


def mix_path(folder: Path, share: float, suffix: Suffix) -> Path:
    """Where the tagged file of a mix waits to be downloaded."""
    return folder / "cache" / MIX_FILES.replace("*", f"{round(100 * share)}.{suffix}")


def remember(store: Store, connection: Connection) -> None:
    store.change_settings(guidelines=connection.guidelines, llm=connection.model_dump(exclude={"key", "guidelines"}))


def remembered(store: Store) -> dict[str, Any]:
    """The fields of the last connection, to be offered again."""
    settings = store.settings()
    return settings.get("llm", {}) | {"guidelines": settings.get("guidelines", "")}


def begin(store: Store, order: Order) -> None:
    """Note that a job is under way, so that it can be finished whatever cuts it short."""
    (last_reply,) = store.column("SELECT coalesce(max(number), 0) FROM replies")
    job = {"order": order.model_dump(exclude={"connection"}), "last_reply": last_reply, "examples": _n_examples(store)}
    store.change_settings(llm_job=job)


def finish(store: Store) -> None:
    store.change_settings(llm_job=None)


def unfinished(store: Store) -> dict[str, Any] | None:
    """The order of a job that was begun and not finished, with how many of its items are `done`."""
    if not (job := store.settings().get("llm_job")):
        return None
    order = job["order"]
    if order["step"] == "examples":
        n_done = _n_examples(store) - job["examples"]
    else:
        counted = "item" if order["step"] == "ask" else "digest"  # only `ask` stores a reply with its item
        query = f"SELECT count(DISTINCT {counted}) FROM replies WHERE number > ? AND gap IS NULL"
        (n_done,) = store.column(query, job["last_reply"])
    return {"order": order, "done": n_done} if n_done < order["n"] else None


def _n_examples(store: Store) -> int:
    return store.column("SELECT count(*) FROM examples")[0]
