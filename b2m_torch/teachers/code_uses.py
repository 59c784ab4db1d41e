"""What some code does with the names in it, as its bytecode shows."""

import dis
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType

ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
FILLING_METHODS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear"}


@dataclass(frozen=True)
class Uses:
    """Names of variables and attributes. They go by their spelling alone, whatever object has them."""

    read: frozenset[str] = frozenset()  # attributes only
    assigned: frozenset[str] = frozenset()
    filled: frozenset[str] = frozenset()  # changed in place, as by log.append(text) or cache[text] = guess

    def __or__(self, other: "Uses") -> "Uses":
        return Uses(self.read | other.read, self.assigned | other.assigned, self.filled | other.filled)


@lru_cache(maxsize=1024)
def uses_of_code(code: CodeType) -> Uses:
    """Those of this code, and of any code inside it."""
    steps = list(_steps(code))
    # In `self.log.append`, the steps that load `self`, `log` and `append` all start at one place in the source.
    filled_at = {_start(step) for step in steps if _fills(step)}
    filled = {step.argval for step in steps if _loads_a_name(step) and _start(step) in filled_at}
    assigned = names_in(code, "STORE_DEREF", "STORE_GLOBAL", "STORE_ATTR")
    return Uses(frozenset(names_in(code, *ATTRIBUTE_LOADS)), frozenset(assigned), frozenset(filled))


def uses_of_methods(kind: type, methods: Iterable[str]) -> Uses:
    """Those of these methods of a class, and of its other methods that they call."""
    uses = Uses()
    seen = {"__init__"}
    waiting = set(methods) - seen
    while waiting:
        name = waiting.pop()
        seen.add(name)
        for base in kind.__mro__:
            member = vars(base).get(name)
            function = member.fget if isinstance(member, property) else member
            if isinstance(function, FunctionType):
                own = uses_of_code(inspect.unwrap(function).__code__)
                uses |= own
                waiting |= own.read - seen
    return uses


def names_in(code: CodeType, *operations: str) -> set[str]:
    """The names on which this code, or any code inside it, does one of these operations."""
    return {step.argval for step in _steps(code) if step.opname in operations}


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)


def _fills(step: dis.Instruction) -> bool:
    if step.opname in ATTRIBUTE_LOADS:
        return step.argval in FILLING_METHODS
    return step.opname in ("STORE_SUBSCR", "DELETE_SUBSCR")


def _loads_a_name(step: dis.Instruction) -> bool:
    return step.opname.startswith("LOAD_") and step.opname != "LOAD_CONST" and isinstance(step.argval, str)


def _start(step: dis.Instruction) -> tuple[int | None, int | None] | None:
    return step.positions and (step.positions.lineno, step.positions.col_offset)
