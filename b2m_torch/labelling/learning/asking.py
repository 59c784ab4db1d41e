"""A project's questions to a teacher. Each reply is stored as it arrives, so that no text is paid for twice."""

from functools import partial
from typing import Any

import numpy as np

from b2m_torch.errors import InputError, note
from b2m_torch.features.vector_cache import digests
from b2m_torch.features.words import hashed_counts
from b2m_torch.io.table import as_text
from b2m_torch.io.tag_cells import TagReader
from b2m_torch.items.guesses import read_guess
from b2m_torch.labelling.learning.informative import most_informative
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store import teachers
from b2m_torch.labelling.store.database import transaction
from b2m_torch.teachers import prompts
from b2m_torch.teachers.asking import NOT_SENT, guesses_of, name_of
from b2m_torch.teachers.llm import LLM
from b2m_torch.teachers.replies import PASSING, Asked, Gap

N_ROUNDS, SMALLEST_ROUND = 4, 25  # the student learns between rounds, and so knows better what to ask
ANSWERED_SHARE = 0.25  # of the questions at most go to answered items, which show how far to trust the teacher
CHARACTERS_IN_A_TOKEN, REPLY_TOKENS = 3.5, 30


class Asker:
    def __init__(self, snapshot: Snapshot, teacher: Any) -> None:
        self.snapshot, self.teacher, self.tally = snapshot, teacher, Asked()
        self._folder, self._name = snapshot.features.folder, name_of(teacher)
        with transaction(self._folder) as store:
            self.number = teachers.find(store, self._name, snapshot.tag_set)  # None until it has replied
            replies = teachers.replies_of(store, self.number)
        self._replies = {
            digest: own for digest, own in replies.items() if not (isinstance(own, str) and own in PASSING)
        }

    def guesses(self, texts: list[str]) -> np.ndarray:
        """(n, L), with NaN for gaps. They are not learned from."""
        found = self._guesses(texts, [None] * len(texts))
        if self.tally.calls:
            note(str(self.tally))
        return found

    def ask(self, n: int) -> Asked:
        """About up to n items, of those that this teacher has not guessed with today's tags."""
        snapshot, texts, tried = self.snapshot, self.snapshot.features.outgoing, self._settled()
        answered = np.setdiff1d(snapshot.labelled, tried)[: int(ANSWERED_SHARE * n)]
        items, size = answered, max(-(-n // N_ROUNDS), SMALLEST_ROUND)
        self.tally.wanted = n
        while True:
            self._guesses([texts[item] for item in items], items.tolist())
            n, tried = n - len(items), np.union1d(tried, items).astype(np.int64)
            # An audit's items are picked like any others, or it would not stand for them.
            taken = np.union1d(tried, snapshot.labelled).astype(np.int64)
            if not (n_next := min(n, size, len(texts) - len(taken))) or self.tally.gaps[NOT_SENT]:
                return self.tally
            snapshot = self.snapshot = snapshot.later()
            guessed = snapshot.guesses.items[snapshot.guesses.teachers == self.number]
            items = most_informative(snapshot, n_next, taken, np.setdiff1d(guessed, snapshot.labelled))

    def size_of(self, n: int) -> dict[str, Any]:
        """Of a job, roughly, from the first items. It sends nothing."""
        texts = np.delete(self.snapshot.features.outgoing, self._settled()).tolist()[:n]
        batches = [[texts[place] for place in batch] for batch in prompts.batches(texts, self.teacher.batch_size)]
        columns = self.snapshot.features.layout.outgoing_columns
        if not batches:
            return {"items": 0, "calls": 0, "tokens": 0, "prompt": "", "columns": columns}
        examples = self._nearest(batches[0], list(range(len(batches[0]))), self.teacher.n_nearest)
        first = self.teacher.prompt(batches[0], self.snapshot.scheme, examples)
        lengths = [sum(len(text[: prompts.LONGEST_TEXT]) for text in batch) for batch in batches]
        sent = sum(lengths) + len(batches) * (len(first) - lengths[0])  # each call repeats the instructions
        tokens = int(round(sent / CHARACTERS_IN_A_TOKEN + REPLY_TOKENS * len(texts), -2))
        return {"items": len(texts), "calls": len(batches), "tokens": tokens, "prompt": first, "columns": columns}

    def make_up_examples(self, n: int) -> Asked:
        """n for each tag that has none from this teacher. No item is sent."""
        if not isinstance(self.teacher, LLM):
            raise InputError("Only an LLM makes up examples. Give your own to add_examples.")
        tags = self.snapshot.tag_set
        self.snapshot.features.check_takes_texts()
        with transaction(self._folder) as store:
            done = store.column("SELECT tag FROM examples WHERE teacher = ?", self.number)
        reader, wanted = tags.reader(), [tag for tag, position in enumerate(tags.positions) if position not in done]
        for reply in self.teacher.examples(wanted, n, tags.scheme):
            ((tag, made_up),) = reply.guesses.items()
            if isinstance(made_up, Gap):
                self.tally.gaps[made_up.cause] += n
            examples = {} if isinstance(made_up, Gap) else _examples(made_up, tag, reader)
            with transaction(self._folder, write=True) as store:
                self.number = teachers.number_of(store, self._name, tags)
                self.tally.guessed += teachers.add_examples(store, self.number, tags, examples, tags.positions[tag])
            self.tally.calls, self.tally.tokens = self.tally.calls + 1, self.tally.tokens + reply.tokens
        return self.tally

    def _settled(self) -> np.ndarray:
        """The items that are not to be asked about: guessed, refused, empty or removed."""
        features, guesses = self.snapshot.features, self.snapshot.guesses
        refused = [digest for digest, own in self._replies.items() if isinstance(own, str)]
        is_settled = np.isin(digests(features.outgoing.tolist()), refused) | ~np.isin(
            np.arange(len(features.ids)), features.present
        )
        is_settled[guesses.items[guesses.teachers == self.number]] = True
        return np.flatnonzero(is_settled | [not text for text in features.outgoing])

    def _guesses(self, texts: list[str], items: list[Any]) -> np.ndarray:
        """Those with an item are learned from."""
        keys, tags = digests(texts).tolist(), self.snapshot.tag_set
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

        if known := {
            key: self._replies[key] for key, own in places.items() if key in self._replies and items[own[0]] is not None
        }:
            keep(known)
        new = [own[0] for key, own in places.items() if key not in self._replies]
        sent = [texts[place] for place in new]
        if sent and not self.tally.calls:
            self.snapshot.features.layout.note_what_goes()
        for reply in guesses_of(self.teacher, sent, tags.scheme, self.tally, partial(self._nearest, sent)):
            keep(
                {keys[new[n]]: own.cause if isinstance(own, Gap) else own for n, own in reply.by_text.items()},
                reply.calls,
                reply.tokens,
            )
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
        return [(answered[row], names[snapshot.labels[whole[row]] == 1].tolist()) for row in np.argsort(-likeness)[:n]]


def _examples(made_up: list[prompts.MadeUp], tag: int, reader: TagReader) -> dict[str, np.ndarray]:
    read = {as_text(own.text): read_guess(as_text([*own.tags, reader.names[tag]]), reader) for own in made_up}
    return {text: y for text, (y, unknown) in read.items() if any(map(str.isalnum, text)) and not unknown}
