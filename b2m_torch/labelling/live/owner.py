"""What only the owner does to an open project. Each change gets an entry in their history."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from b2m_torch.errors import counted, listed
from b2m_torch.io.tag_lists import one_line
from b2m_torch.labelling.history import entries
from b2m_torch.labelling.history.effect import Effect
from b2m_torch.labelling.history.entries import Entry
from b2m_torch.labelling.history.of_model import Guessed, NetworkChanged
from b2m_torch.labelling.history.of_project import SettingChanged
from b2m_torch.labelling.history.of_tags import Move, TagsEdited, ThemesDropped, ThemesKept
from b2m_torch.labelling.live import as_seen, cards
from b2m_torch.labelling.live.job import Job
from b2m_torch.labelling.live.teacher_job import TeacherJob
from b2m_torch.labelling.live.teacher_orders import Order
from b2m_torch.labelling.store import networks, themes
from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.tag_changes import TagEditor
from b2m_torch.labelling.store.tag_edits import edits_between
from b2m_torch.labelling.store.tag_set import TagSet

UNCHANGED: Entry = {"words": "Nothing was changed"}


class Owner:
    """Tags are their stored positions, and `seen` is the version of the tags that the owner had before them."""

    def __init__(
        self, person: str, changing: Callable[[], AbstractContextManager[Store]], teacher: TeacherJob, tuning: Job
    ) -> None:
        self._person = person
        self._changing = changing
        self._teacher = teacher
        self._tuning = tuning

    def add_tag(self, name: str, description: str) -> Entry:
        """The entry has the new `tag` too."""
        with self._changing() as store:
            before = store.tags()
            ((name, position),) = TagEditor(store).add({name: description}).items()
            return self._of_tags(store, before, f"Added the tag {name!r}") | {"tag": position}

    def edit_tag(self, tag: int, name: str, description: str, parent: int | None, seen: int) -> Entry:
        with self._tags_as_seen(seen) as (store, before):
            editor = TagEditor(store)
            old_name = editor.name_at(tag)
            parent_name = None if parent is None else editor.name_at(parent)
            editor.edit(old_name, name=name, description=description, parent=parent_name)
            return self._of_tags(store, before, _edit_in_words(before, store.tags(), tag))

    def merge_tag(self, tag: int, into: int, seen: int) -> Entry:
        with self._tags_as_seen(seen) as (store, before):
            editor = TagEditor(store)
            name = editor.name_at(tag)
            other = editor.name_at(into)
            editor.merge([name], other)
            return self._of_tags(store, before, f"Merged {name!r} into {other!r}")

    def remove_tag(self, tag: int, seen: int) -> Entry:
        with self._tags_as_seen(seen) as (store, before):
            editor = TagEditor(store)
            name = editor.name_at(tag)
            editor.remove(name)
            return self._of_tags(store, before, f"Removed the tag {name!r}")

    def set_group(self, name: str, members: list[int], seen: int) -> Entry:
        """With no members the group ends. The entry has the number of answers that are now `broken`."""
        with self._tags_as_seen(seen) as (store, before):
            editor = TagEditor(store)
            names = [editor.name_at(tag) for tag in members]
            n_broken = editor.set_group(name, names)
            title = one_line(name)
            words = f"Made {title!r} the group of {listed(names)}" if names else f"Ended the group {title!r}"
            return self._of_tags(store, before, words) | {"broken": n_broken}

    def keep_themes(self, choices: list[themes.Choice]) -> Entry:
        with self._changing() as store:
            before = store.tags()
            earlier = themes.stored_tags(store)
            names = themes.keep(store, choices)
            moves = [
                Move(theme, earlier[theme], tag, themes.members_of(store, theme).hex())
                for theme, tag in themes.stored_tags(store).items()
                if tag != earlier[theme] and tag is not None
            ]
            words = f"Kept {counted(len(choices), 'theme')} as {listed(names)}"
            return self._of_tags(store, before, words, ThemesKept(moves=moves))

    def drop_theme(self, number: int) -> Entry:
        with self._changing() as store:
            names = {theme.number: theme.name for theme in themes.open_ones(store)}
            themes.drop(store, [number])
            words = f"Dropped the theme {names[number]!r}"
            return entries.record(store, self._person, "tags", words, ThemesDropped(themes=[number]))

    def promise(self, precision: float | None) -> Entry:
        words = "Ended the promise" if precision is None else f"Promised a precision of {precision:.0%}"
        return self._set("precision", precision, words)

    def set_overlap(self, share: float) -> Entry:
        return self._set("overlap", share, f"Set second opinions to {share:.0%} of the items")

    def start_teacher(self, order: Order) -> None:
        self._teacher.run(order, within=self._recording_guesses(order.connection.model))

    def start_tuning(self, step: str) -> None:
        self._tuning.start(step, within=self._recording_the_network() if step == "tune" else None)

    def remove_network(self, seen: str) -> Entry:
        """`seen` names the network."""
        with self._changing() as store:
            as_seen.require(seen, networks.in_use(store.folder), "The fine-tuning was changed elsewhere")
            effect = NetworkChanged(before=seen, after=None)
            effect.turn(store, is_redo=True)
            return entries.record(store, self._person, "model", "Removed the fine-tuning", effect)

    @contextmanager
    def _tags_as_seen(self, seen: int) -> Iterator[tuple[Store, TagSet]]:
        with self._changing() as store:
            tags = store.tags()
            as_seen.require(seen, cards.version(tags), "The tags were changed elsewhere after you saw them")
            yield store, tags

    def _of_tags(self, store: Store, before: TagSet, words: str, *more: Effect) -> Entry:
        edits = edits_between(before, store.tags())
        if not edits and not more:
            return UNCHANGED
        return entries.record(store, self._person, "tags", words, TagsEdited(edits=edits), *more)

    def _set(self, name: str, value: float | None, words: str) -> Entry:
        with self._changing() as store:
            before = store.settings().get(name)
            if value == before:
                return UNCHANGED
            effect = SettingChanged(name=name, before=before, after=value)
            effect.turn(store, is_redo=True)
            return entries.record(store, self._person, "settings", words, effect)

    @contextmanager
    def _recording_guesses(self, model: str) -> Iterator[None]:
        """A job that fails or is stopped has stored some too."""
        with self._changing() as store:
            mark = Guessed.mark(store)
        try:
            yield
        finally:
            with self._changing() as store:
                effect = Guessed.since(store, mark)
                if effect.replies:
                    words = f"Asked {model} about {counted(len(effect.replies), 'item')}"
                    entries.record(store, self._person, "model", words, effect)
                elif effect.examples:
                    words = f"Had {model} make up {counted(len(effect.examples), 'example')}"
                    entries.record(store, self._person, "model", words, effect)

    @contextmanager
    def _recording_the_network(self) -> Iterator[None]:
        with self._changing() as store:
            before = networks.in_use(store.folder)
        yield
        with self._changing() as store:
            after = networks.in_use(store.folder)
            if after not in (None, before):
                effect = NetworkChanged(before=before, after=after)
                entries.record(store, self._person, "model", "Fine-tuned the encoder", effect)


def _edit_in_words(before: TagSet, after: TagSet, position: int) -> str:
    old = before.stored[position]
    new = after.stored[position]
    old_parent = before.scheme.parents.get(old.name)
    parent = after.scheme.parents.get(new.name)
    parts = []
    if new.name != old.name:
        parts.append(f"renamed it {new.name!r}")
    if new.description != old.description:
        parts.append(f"described it as {new.description!r}" if new.description else "took its description away")
    if parent != old_parent:
        parts.append(f"gave it the parent {parent!r}" if parent else "took its parent away")
    return f"Edited the tag {old.name!r}: {', and '.join(parts) or 'its parent'}"
