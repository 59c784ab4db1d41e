"""The one error that a user's mistake raises, and the warnings that the package gives."""

import difflib
import warnings
from collections.abc import Collection
from contextvars import ContextVar

IS_FOR_THE_PAGE = ContextVar("is_for_the_page", default=False)


class InputError(ValueError):
    """Input that cannot be used. The message is one line that names the cause."""


class EncoderError(InputError):
    """An encoder cannot be loaded. Texts can do without one."""


class DataWarning(UserWarning):
    """Something in the data was left out or read in a way that its owner should know about."""


def unknown_name(kind: str, name: object, known: Collection[str]) -> InputError:
    """The error for a name that is not in `known`, with the nearest one that is."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    choices = f" Choose from: {', '.join(known)}." if len(known) <= 20 else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}{choices}")


class Faults(InputError):
    """Several mistakes at once, with a line for each."""


def how(in_commands: str, on_the_page: str) -> str:
    """Advice in terms of what its reader can do."""
    return on_the_page if IS_FOR_THE_PAGE.get() else in_commands


def note(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)


def counted(n: int, noun: str) -> str:
    """Such as "1 item" or "1,200 items"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(names: list[str]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(repr(name[:40]) for name in names[:8]) + more
