"""Which answers of a file are old: said before, so that taking them again could undo a correction."""

from collections.abc import Iterable
from typing import NamedTuple

from b2m_torch.io.tag_cells import Answer


class Statement(NamedTuple):
    answer: Answer
    time: float | None = None  # at which it was given, if the file says


class Taught(NamedTuple):
    """A file that was taught before."""

    statements: dict[int, Statement]  # by item
    is_this_file: bool  # whether the file in hand has been saved over it


def old_items(statements: dict[int, Statement], earlier: Iterable[Taught]) -> set[int]:
    """A statement with a time is old unless it is later than all that were taken for its item.

    One without is old if an earlier version of the same sheet made it: a file that this one largely repeats, whatever
    its name. Of a file that was saved over, only the last version counts, so that an answer can be changed back.
    """
    versions: dict[int, list[Answer]] = {}
    timed: dict[int, list[Statement]] = {}
    for taught in sorted(earlier, key=lambda taught: taught.is_this_file):
        shared = {item: taught.statements[item] for item in taught.statements.keys() & statements.keys()}
        n_repeated = sum(said.answer == statements[item].answer for item, said in shared.items())
        n_fewer = min(len(statements), len(taught.statements))
        is_version = n_repeated == len(taught.statements) or n_repeated >= max(2, n_fewer / 2)
        for item, said in shared.items():
            if said.time is not None and statements[item].time is not None:
                timed.setdefault(item, []).append(said)
            elif taught.is_this_file or is_version:
                versions[item] = [said.answer, *([] if taught.is_this_file else versions.get(item, []))]

    def is_old(item: int, new: Statement) -> bool:
        if new.time is None or item not in timed:
            return new.answer in versions.get(item, ())
        return any(said == new or (said.time or 0) > new.time for said in timed[item])

    return {item for item, new in statements.items() if is_old(item, new)}
