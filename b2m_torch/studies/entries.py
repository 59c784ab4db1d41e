"""Checks of the tables and lists in a study's settings."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from b2m_torch.errors import InputError, unknown_name


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in the study a mistake is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def as_table(what: str, value: Any, keys: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be a table of keys and values, not {value!r}.")
    for key in value:
        if keys is not None and key not in keys:
            raise unknown_name("key", key, keys)
    return dict(value)


def as_list(what: str, value: Any) -> list[Any]:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable) or not (values := list(value)):
        raise InputError(f"{what} must be a list with at least one entry, in square brackets.")
    return values


def as_text(what: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{what} must be text, not {value!r}.")
    return value


def refuse_repeats(what: str, values: list[Any], advice: str = "") -> None:
    for position, value in enumerate(values):
        if value in values[:position]:
            raise InputError(f"The {what} {value!r} is given twice. {advice}".strip())
