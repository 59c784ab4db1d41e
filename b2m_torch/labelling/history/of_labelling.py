"""The effects of answering, checking and postponing."""

from collections.abc import Iterator

from b2m_torch.errors import counted, listed
from b2m_torch.labelling.history.effect import Effect
from b2m_torch.labelling.store import checks, states
from b2m_torch.labelling.store.queries import AS_BEFORE, POSTPONED, Store, StoredAnswer
from b2m_torch.labelling.store.states import Stale


class Answered(Effect):
    stored_as = "answered"
    lesson: int
    tag: int | None = None  # its stored position, if only one was given or refused

    def turn(self, store: Store, *, is_redo: bool) -> str | None:
        replacements = list(self._replacements(store))
        if all(replacements):
            who = _giver(replacements[0])
            raise Stale(f"That answer has been changed since, by {who}, so nothing was done. The later one stands.")
        states.set_undone(store, self.lesson, not is_redo)
        n_replaced = sum(map(bool, replacements))
        return f"A later answer stands on {counted(n_replaced, 'item')}." if n_replaced else None

    def why_void(self, store: Store) -> str | None:
        replacements = self._replacements(store)
        first = next(replacements)
        return f"replaced by {_giver(first)}" if first and all(replacements) else None

    def details(self, store: Store) -> str | None:
        query = "SELECT id FROM answers JOIN items ON item = position WHERE lesson = ? ORDER BY number"
        return listed(store.column(query, self.lesson))

    def _replacements(self, store: Store) -> Iterator[StoredAnswer | None]:
        """For each of its items, any later answer that has taken its place."""
        (person,) = store.column("SELECT person FROM lessons WHERE number = ?", self.lesson)
        answers = store.execute("SELECT item, number FROM answers WHERE lesson = ?", (self.lesson,)).fetchall()
        for item, number in answers:
            later = (own for own in store.answers(item) if own.number > number)
            yield next((own for own in later if self._is_replaced_by(own, person)), None)

    def _is_replaced_by(self, later: StoredAnswer, person: str) -> bool:
        if not later.settles and later.person not in ("", person):
            return False
        verdicts = later.verdicts if self.tag is None else later.verdicts[self.tag : self.tag + 1]
        return bool(verdicts) and AS_BEFORE not in verdicts


def _giver(answer: StoredAnswer | None) -> str:
    return answer.person if answer and answer.person else "a sheet"


class Checked(Effect):
    stored_as = "checked"
    check: int
    verdict: str

    def turn(self, store: Store, *, is_redo: bool) -> str | None:
        checks.set_verdict(store, self.check, self.verdict if is_redo else checks.OPEN)
        return "A later verdict on that tag stands." if checks.is_judged_again(store, self.check) else None


class Postponed(Effect):
    stored_as = "postponed"
    item: int

    def turn(self, store: Store, *, is_redo: bool) -> str | None:
        if not is_redo:
            states.resume(store, [self.item])
        elif not states.postpone(store, [self.item]) and store.state(self.item) != POSTPONED:
            return "The item has been answered, audited or removed since, so that changes nothing."
        return None
