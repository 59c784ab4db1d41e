"""What stands of all the answers, once each person's latest has been set beside the others'."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd

from b2m_torch.labelling.store.queries import AS_BEFORE, AUDIT, REMOVED, Store, StoredAnswer


class Answers:
    """Of all N answered items, or of the given ones, in the order of their first answers. Removed ones are left out.

    An answer with no name, or one from a review, replaces all before it. A named one replaces only that person's own,
    and any with no name. A settlement outlasts answers that were unaware of it.

    Where people differ, the tag is unknown. `said` is what stands, and `y` the same but unknown
    where it breaks a group. Either kind of item `needs_review`.
    """

    def __init__(self, store: Store, items: Sequence[int] | None = None, *, with_removed: bool = False) -> None:
        self.tags = store.tags()
        self.states = store.states() if items is None else {item: store.state(item) for item in items}
        stored = store.answers() if items is None else [answer for item in items for answer in store.answers(item)]
        self.all: list[StoredAnswer] = []
        self.standing: dict[int, dict[str, StoredAnswer]] = {}
        for answer in stored:
            self.all.append(self._filled_in(answer))
            self.take(self.all[-1])
        if not with_removed:
            self.standing = {item: own for item, own in self.standing.items() if self.states.get(item) != REMOVED}
        self.items = np.array(list(self.standing), np.int64)
        self.said = self.labels([next(iter(people.values())) for people in self.standing.values()])
        self.is_disputed = np.zeros(self.said.shape, bool)
        for row, people in enumerate(self.standing.values()):
            if len(people) > 1:
                each = self.labels(list(people.values()))
                self.is_disputed[row] = (each == 1).any(0) & (each == 0).any(0)
                self.said[row] = np.where(self.is_disputed[row], np.nan, np.fmax.reduce(each))
        self.is_broken = self.tags.scheme.broken(self.said)
        self.y = np.where(self.is_broken, np.nan, self.said)
        self.needs_review = (self.is_disputed | self.is_broken).any(1)
        self.is_whole = np.isin(self.items, [answer.item for answer in self.all if not answer.is_partial])
        self.is_audit = np.array([self.states.get(item) == AUDIT for item in self.standing], bool)
        self.is_confirmed = np.array(
            [any(a.settles for a in people.values()) for people in self.standing.values()], bool
        )
        self.is_confirmed &= ~self.needs_review

    @property
    def has_one_tag_each(self) -> bool:
        """An audit teaches nothing, but it can show that the rule does not hold."""
        return self.tags.scheme.has_one_tag_each(self.y[~self.is_audit], self.y[self.is_audit])

    def items_by_person(self) -> dict[str, set[int]]:
        """Those that each has answered, whether or not that answer was replaced since."""
        found: dict[str, set[int]] = {}
        for answer in self.all:
            if answer.item in self.standing:
                found.setdefault(answer.person, set()).add(answer.item)
        return found

    def take(self, answer: StoredAnswer) -> None:
        """Into `standing` alone."""
        if answer.is_unaware and self.settlement(answer.item):
            return
        earlier = self.standing.get(answer.item, {}) if answer.person and not answer.settles else {}
        self.standing[answer.item] = {person: said for person, said in earlier.items() if person} | {
            answer.person: answer
        }

    def _filled_in(self, answer: StoredAnswer) -> StoredAnswer:
        """An answer on one tag, with the verdicts on the others that stand at its turn."""
        if AS_BEFORE not in answer.verdicts:
            return answer
        before = self.as_seen_by(answer.item, answer.person, settles=answer.settles)
        pairs = zip_longest(answer.verdicts, before, fillvalue="")
        unknown = "-" if before else "?"
        verdicts = [own if own not in ("", AS_BEFORE) else old or unknown for own, old in pairs]
        earlier = self.standing.get(answer.item, {}).values() if answer.settles else ()
        names = dict.fromkeys(name for own in earlier for name in own.authors)
        carried = tuple(name for name in names if name not in ("", answer.person))
        return answer._replace(verdicts="".join(verdicts), carried=carried)

    def authors(self, item: int) -> list[str]:
        """Those whose verdicts stand for an item."""
        return list(dict.fromkeys(name for own in self.standing.get(item, {}).values() for name in own.authors))

    def of(self, items: np.ndarray) -> np.ndarray:
        """`y` of any items, (M, L), with NaN for those that have no answer."""
        rows = pd.Index(self.items).get_indexer(items)
        return np.vstack([self.y, np.full(len(self.tags.names), np.nan, np.float32)])[rows]

    def disputed_tags(self, item: int) -> np.ndarray:
        """Whether people differ on each tag of this item, (L,)."""
        return self.is_disputed[self.items == item].any(0)

    def settlement(self, item: int) -> StoredAnswer | None:
        return next((answer for answer in self.standing.get(item, {}).values() if answer.settles), None)

    def as_seen_by(self, item: int, person: str, *, settles: bool) -> str:
        """The verdicts that a new answer of this person would change, or ''."""
        people = self.standing.get(item, {})
        if person and not settles:
            return next((people[name].verdicts for name in (person, "") if name in people), "")
        columns = zip_longest(*(answer.verdicts for answer in people.values()), fillvalue="-")
        said = (set(column) - {"?", "-"} or {max(column)} for column in columns)
        return "".join(marks.pop() if len(marks) == 1 else "?" for marks in said)

    def labels(self, answers: list[StoredAnswer]) -> np.ndarray:
        return self.tags.scheme.implied(self.tags.labels(answer.verdicts for answer in answers))
