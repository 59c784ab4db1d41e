"""The effects of adding items or answers from a table, and of changing a setting."""

from b2m_torch.errors import counted
from b2m_torch.labelling.history.effect import Effect
from b2m_torch.labelling.store import lent_ids, states
from b2m_torch.labelling.store.queries import TAKEN, Filling, Store
from b2m_torch.labelling.store.states import Stale


class Taught(Effect):
    """Answers that came as a table."""

    stored_as = "taught"
    lessons: list[int]

    def turn(self, store: Store, *, is_redo: bool) -> None:
        for lesson in self.lessons:
            states.set_undone(store, lesson, not is_redo)


class ItemsAdded(Effect):
    stored_as = "items"
    items: list[int]
    own_lesson: int  # the last one at that time, so that the file's own answers do not count as work since
    fillings: list[Filling]
    returned: list[int]  # among the items. They came back with what had been said of them.

    def turn(self, store: Store, *, is_redo: bool) -> None:
        if self.fillings:
            cells = store.cells()
            if any(cells[own.item] != (own.before if is_redo else own.after) for own in self.fillings):
                raise Stale("Another file has filled in cells since, so nothing was done. Undo that first.")
            store.change_cells({own.item: own.after if is_redo else own.before for own in self.fillings})
        if is_redo:
            lent_ids.take_back(store, self.items)
        states.withdraw(store, self.items, restore=is_redo)

    def at_stake(self, store: Store) -> str | None:
        answered = store.column(f"SELECT DISTINCT item FROM {TAKEN} WHERE lesson > ?", self.own_lesson)
        ever_answered = store.column(f"SELECT DISTINCT item FROM {TAKEN}")
        n_answered = len(set(answered) & set(self.items) | set(ever_answered) & set(self.returned))
        if not n_answered:
            return None
        return f"The answers on {counted(n_answered, 'item')} among them go too."


class SettingChanged(Effect):
    stored_as = "setting"
    name: str
    before: float | None
    after: float | None

    def turn(self, store: Store, *, is_redo: bool) -> None:
        old, new = (self.before, self.after) if is_redo else (self.after, self.before)
        if store.settings().get(self.name) != old:
            raise Stale("That setting has been changed since, so nothing was done. Undo the later change first.")
        store.change_settings(**{self.name: new})
