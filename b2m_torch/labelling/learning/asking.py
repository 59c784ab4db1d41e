"""A project's questions to a teacher. Each reply is stored as it arrives, so that no text is paid for twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from b2m_torch._utils.progress import report
from b2m_torch.errors import InputError, note
from b2m_torch.features.vector_cache import digests
from b2m_torch.features.words import hashed_counts
from b2m_torch.io.table import as_text
from b2m_torch.io.tag_cells import TagReader
from b2m_torch.items.guesses import read_guess
from b2m_torch.labelling.learning.informative import most_informative
from b2m_torch.labelling.learning.passages import passages_at
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store import teachers
from b2m_torch.labelling.store.database import transaction
from b2m_torch.teachers import prompts
from b2m_torch.teachers.asking import Asking, name_of
from b2m_torch.teachers.kept import KeptGuesses
from b2m_torch.teachers.llm import LLM, Help
from b2m_torch.teachers.parts import LONGEST_PART, Parted, long_texts_in_words
from b2m_torch.teachers.replies import NOT_SENT, Asked, Gap

N_ROUNDS, SMALLEST_ROUND = 4, 25  # the student learns between rounds, and so knows better what to ask
ANSWERED_SHARE = 0.25  # of the questions at most go to answered items, which show how far to trust the teacher
N_EXAMPLES = 6


class Asker:
    """One job. Items are their positions."""

    def __init__(self, snapshot: Snapshot, teacher: Any) -> None:
        self.snapshot, self.teacher = snapshot, teacher
        self._folder, self._name = snapshot.features.folder, name_of(teacher)
        self._asking = Asking(teacher, snapshot.scheme)
        self.tally = self._asking.tally
        self._lock = FileLock(self._folder / "cache" / "teacher.lock")
        self._kept = KeptGuesses(self._folder / "cache" / "parts.sqlite", self._name, snapshot.scheme)
        self._excerpts: dict[int, str] = {}  # of answered items
        self._replies: dict[int, np.ndarray | str] = {}  # by a text's digest: a guess, or the cause of a final gap
        self._stored: dict[int, np.ndarray | str] = {}  # the same, with the other gaps
        self.number: int | None = None  # until it has replied
        self._read_replies()

    def guesses(self, texts: list[str], p: np.ndarray | None) -> np.ndarray:
        """For texts with these probabilities: (n, L), with NaN for gaps. They are not learned from."""
        with self._turn():
            found = self._guesses(texts, [None] * len(texts), p)
        self.tally.require_finished()
        if self.tally.calls:
            note(str(self.tally))
        return found

    def about(self, items: np.ndarray) -> np.ndarray:
        """`guesses` for the project's own items."""
        return self.guesses(self.snapshot.features.outgoing[items].tolist(), self._probabilities(items))

    def ask(self, n: int, *, again: bool = False) -> Asked:
        """About up to n items, of those that this teacher has not guessed with today's tags."""
        with self._turn():
            texts, tried = self.snapshot.features.outgoing, self._settled()
            first = self._retried(n, again=again)
            if self._asking.job:
                size = self.size_of(n, again=again)
                self._asking.job.sized(size["calls"], size["tokens"])
            for digest in digests(texts[first].tolist()).tolist():
                self._replies.pop(digest, None)
            items = self._first_round(n, first, tried)
            self.tally.wanted = n
            n_in_a_round = self._round(n)
            while True:
                self._guesses(texts[items].tolist(), items.tolist(), self._probabilities(items))
                n, tried = n - len(items), np.union1d(tried, items).astype(np.int64)
                if not n or self.tally.stopped or len(np.union1d(tried, self.snapshot.labelled)) == len(texts):
                    return self.tally
                self.snapshot = self.snapshot.later()
                items = self._picked(min(n, n_in_a_round), tried)
                if not len(items):
                    return self.tally

    def size_of(self, n: int, *, again: bool = False) -> dict[str, Any]:
        """Of `ask`, roughly. No size sends anything."""
        outgoing, tried = self.snapshot.features.outgoing, self._settled()
        first = self._retried(n, again=again)
        free = np.delete(np.arange(len(outgoing)), np.append(tried, first))
        if n >= len(first) + len(free) or all(len(text) <= LONGEST_PART for text in outgoing[free]):
            spread = np.linspace(0, len(free) - 1, min(n - len(first), len(free))).astype(int)
            return self._size_for(np.append(first, free[spread]))
        # Long texts are picked more often than others, so items from all over the project would understate it.
        items = self._first_round(n, first, tried)
        return self._size_for(np.append(items, self._picked(n - len(items), np.union1d(tried, items))))

    def size_about(self, items: np.ndarray) -> dict[str, Any]:
        texts = self.snapshot.features.outgoing[items].tolist()
        new = {key: item for key, item in zip(digests(texts).tolist(), items, strict=True) if key not in self._replies}
        return self._size_for(np.array(list(new.values()), np.int64))

    def size_of_examples(self, n: int = N_EXAMPLES) -> dict[str, Any]:
        asked = [self._llm.example_prompt(tag, n, self.snapshot.scheme) for tag in self._tags_without_examples()]
        return self._size(asked, n * len(asked), self._parted([])) | {"columns": []}

    def make_up_examples(self, n: int) -> Asked:
        """n for each tag that has none from this teacher. No item is sent."""
        llm, job, tags = self._llm, self._asking.job, self.snapshot.tag_set
        assert job
        with self._turn():
            for reply in llm.examples(job, self._tags_without_examples(), n, tags.scheme):
                with transaction(self._folder, write=True) as store:
                    self.number = teachers.number_of(store, self._name, tags)
                    for tag, made_up in reply.guesses.items():
                        if isinstance(made_up, Gap):
                            self.tally.gaps[made_up.cause] += n
                            continue
                        examples = _examples(made_up, tag, tags.reader())
                        self.tally.guessed += teachers.add_examples(
                            store, self.number, tags, examples, tags.positions[tag]
                        )
                report(f"Examples so far: {self.tally.guessed:,}, in {self.tally.spent}")
        return self.tally

    @property
    def _llm(self) -> LLM:
        if not isinstance(self.teacher, LLM):
            raise InputError("Only an LLM has a size, or makes up examples. Give your own to add_examples.")
        return self.teacher

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One job at a time, or two would pay for the same items."""
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            report("Waiting for another job that asks a teacher")
            self._lock.acquire()
        try:
            n_known = len(self._replies)
            self._read_replies()
            if len(self._replies) > n_known and (later := self.snapshot.later()).scheme == self.snapshot.scheme:
                self.snapshot = later
            yield
        finally:
            self._lock.release()

    def _read_replies(self) -> None:
        with transaction(self._folder) as store:
            self.number = teachers.find(store, self._name, self.snapshot.tag_set)
            self._stored = teachers.replies_of(store, self.number)
        self._replies |= {
            key: own for key, own in self._stored.items() if not isinstance(own, str) or own.startswith(teachers.FINAL)
        }

    def _first_round(self, n: int, retried: np.ndarray, settled: np.ndarray) -> np.ndarray:
        """The items that are tried again, and some answered ones."""
        n_answered = int(ANSWERED_SHARE * (n - len(retried)))
        answered = np.setdiff1d(self.snapshot.labelled, np.append(settled, retried))[:n_answered]
        return np.append(retried, answered)

    def _picked(self, n: int, tried: np.ndarray) -> np.ndarray:
        """Up to n items with no answer. An audit's are picked like any others, or it would not stand for them."""
        snapshot = self.snapshot
        taken = np.union1d(tried, snapshot.labelled).astype(np.int64)
        n = min(n, len(snapshot.features.ids) - len(taken))
        if not n:
            return np.empty(0, np.int64)
        guessed = snapshot.guesses.items[snapshot.guesses.teachers == self.number]
        return most_informative(snapshot, n, taken, np.setdiff1d(guessed, snapshot.labelled))

    def _round(self, n: int) -> int:
        """Its number of items, which fills an LLM's batches."""
        size = max(-(-n // N_ROUNDS), SMALLEST_ROUND)
        return size + -size % self.teacher.batch_size if isinstance(self.teacher, LLM) else size

    def _probabilities(self, items: np.ndarray) -> np.ndarray | None:
        """For a shortlist. An item's own answer must not show in it."""
        if not self._asking.takes_probabilities or not len(items):
            return None
        return self.snapshot.tagger.predictor.as_if_new(self.snapshot.cases(items))

    def _size_for(self, items: np.ndarray) -> dict[str, Any]:
        texts = self.snapshot.features.outgoing[items].tolist()
        known = Help(self._probabilities(items), partial(self._nearest, texts))
        parted = self._parted(texts)
        return self._size(self._llm.prompts(parted, self.snapshot.scheme, known), len(items), parted)

    def _parted(self, texts: list[str]) -> Parted:
        return Parted(texts, self.snapshot.scheme, self._kept)

    def _size(self, asked: list[prompts.Prompt], n_items: int, parted: Parted) -> dict[str, Any]:
        calls, tokens = self._llm.size_of(asked)
        return {
            "items": n_items,
            "calls": calls,
            "tokens": int(round(tokens, -2)),
            "cost": None if self._llm.price is None else tokens * self._llm.price / 1e6,
            **parted.counts,
            "long_texts": long_texts_in_words(**parted.counts),
            "prompt": str(asked[0]) if asked else "",
            "columns": self.snapshot.features.layout.outgoing_columns,
        }

    def _tags_without_examples(self) -> list[int]:
        self.snapshot.features.check_takes_texts()
        with transaction(self._folder) as store:
            done = store.column("SELECT tag FROM examples WHERE teacher = ?", self.number)
        return [tag for tag, position in enumerate(self.snapshot.tag_set.positions) if position not in done]

    def _retried(self, n: int, *, again: bool) -> np.ndarray:
        """The items that a job starts with."""
        return self._with_gaps(self._stored)[:n] if again else np.empty(0, np.int64)

    def _with_gaps(self, replies: dict[int, np.ndarray | str]) -> np.ndarray:
        features = self.snapshot.features
        keys = [key for key, own in replies.items() if isinstance(own, str)]
        return np.intersect1d(np.flatnonzero(np.isin(digests(features.outgoing.tolist()), keys)), features.present)

    def _settled(self) -> np.ndarray:
        """The items that are not to be asked about: guessed, given up, empty or removed."""
        features = self.snapshot.features
        is_settled = ~np.isin(np.arange(len(features.ids)), features.present) | (features.outgoing == "")
        is_settled[self.snapshot.guesses.up_to_date(self._name)] = True
        is_settled[self._with_gaps(self._replies)] = True
        return np.flatnonzero(is_settled)

    def _guesses(self, texts: list[str], items: list[Any], p: np.ndarray | None) -> np.ndarray:
        """Those with an item are learned from."""
        keys, tags = digests(texts).tolist(), self.snapshot.tag_set
        guidelines = self.teacher.guidelines if isinstance(self.teacher, LLM) else ""
        places: dict[int, list[int]] = {}
        for place, key in enumerate(keys):
            places.setdefault(key, []).append(place)

        def keep(found: dict[int, np.ndarray | str], calls: int = 0, tokens: int = 0) -> None:
            self._replies |= found
            with transaction(self._folder, write=True) as store:
                self.number = teachers.number_of(store, self._name, tags)
                rows = [(key, items[place], own) for key, own in found.items() for place in places[key]]
                teachers.add_replies(store, self.number, tags, rows)
                teachers.add_cost(store, self.number, calls, tokens, len(found) * bool(calls))
                if guidelines and guidelines != store.settings().get("guidelines"):
                    store.change_settings(guidelines=guidelines)

        if known := {
            key: self._replies[key] for key, own in places.items() if key in self._replies and items[own[0]] is not None
        }:
            keep(known)
        new = [own[0] for key, own in places.items() if key not in self._replies]
        sent = [texts[place] for place in new]
        if sent and not self.tally.calls:
            self.snapshot.features.layout.note_what_goes()
        helping = Help(None if p is None else p[new], partial(self._nearest, sent), self._kept)
        for reply in self._asking.guesses(sent, helping):
            found = {keys[new[place]]: _stored(own) for place, own in reply.by_text.items()}
            found = {key: own for key, own in found.items() if not isinstance(own, str) or own != NOT_SENT}
            if found or reply.calls:
                keep(found, reply.calls, reply.tokens)
        return teachers.guesses_among(self._replies, keys, len(tags.names))

    def _nearest(self, texts: list[str], batch: list[int], n: int) -> list[prompts.Example]:
        """The answered items whose words are most like the batch's. An audit's are never among them, nor its own."""
        from sklearn.feature_extraction.text import TfidfTransformer

        snapshot, own = self.snapshot, [texts[place] for place in batch]
        whole = [
            row
            for row in np.flatnonzero(~np.isnan(snapshot.labels).any(1))
            if snapshot.features.outgoing[snapshot.labelled[row]] not in own
        ]
        if not n or not whole:
            return []
        answered = [snapshot.features.outgoing[snapshot.labelled[row]] for row in whole]
        words = TfidfTransformer(sublinear_tf=True).fit_transform(hashed_counts([*own, *answered]))
        likeness, names = (
            (words[len(own) :] @ words[: len(own)].T).toarray().max(1),
            np.array(snapshot.scheme.names, object),
        )
        nearest = [whole[row] for row in np.argsort(-likeness)[:n]]
        return [(self._shown(row), names[snapshot.labels[row] == 1].tolist()) for row in nearest]

    def _shown(self, row: int) -> str:
        """The text of one of the answers or, if that is long, the passages that the student picks for its tags."""
        snapshot, item = self.snapshot, int(self.snapshot.labelled[row])
        text = snapshot.features.outgoing[item]
        if len(text) <= prompts.LONGEST_EXAMPLE:
            return text
        if item not in self._excerpts:
            best = passages_at(snapshot, np.array([item]), snapshot.labels[[row]] == 1)["text"].unique()
            outgoing = [passage for passage in best if passage in text]  # others are from columns that stay here
            self._excerpts[item] = prompts.excerpt(outgoing or [text])
        return self._excerpts[item]


def _stored(guess: np.ndarray | Gap) -> np.ndarray | str:
    return teachers.FINAL * guess.is_final + guess.cause if isinstance(guess, Gap) else guess


def _examples(made_up: list[prompts.MadeUp], tag: int, reader: TagReader) -> dict[str, np.ndarray]:
    read = {as_text(own.text): read_guess(as_text([*own.tags, reader.names[tag]]), reader) for own in made_up}
    return {text: y for text, (y, unknown) in read.items() if any(map(str.isalnum, text)) and not unknown}
