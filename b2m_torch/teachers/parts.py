"""A long text goes to an LLM in parts, and their guesses are joined into one."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from b2m_torch.data.scheme import Scheme
from b2m_torch.data.sentences import passage_spans
from b2m_torch.errors import counted
from b2m_torch.io.table import as_text
from b2m_torch.io.tag_cells import TagReader
from b2m_torch.items.guesses import read_guess
from b2m_torch.teachers.kept import KeptGuesses
from b2m_torch.teachers.replies import NOT_SENT, Gap, Reply

LONGEST_PART = 3000  # characters
LONGEST_SENT = 300_000  # a longer text would take over a hundred parts, so none of it is sent
TOO_LONG = f"over {LONGEST_SENT:,} characters"


class Part(NamedTuple):
    """A text that fits a prompt, or a stretch of one that does not."""

    owner: int  # the position of its text
    text: str
    number: int = 1
    n_parts: int = 1  # of its text
    key: str = ""  # under which its guess is kept


def parts_of(text: str, owner: int = 0) -> list[Part]:
    """As many passages in each as fit. Only white space is left out."""
    if len(text) <= LONGEST_PART:
        return [Part(owner, text)]
    spans: list[tuple[int, int]] = []
    for start, end in passage_spans(text):
        if spans and end - spans[-1][0] <= LONGEST_PART:
            start = spans.pop()[0]
        spans.append((start, end))
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
    return [
        Part(owner, text[start:end], number, len(spans), f"{start} to {end} of {digest}")
        for number, (start, end) in enumerate(spans, 1)
    ]


def joined(scores: np.ndarray, scheme: Scheme) -> np.ndarray:
    """A text's guess, (L,), from its P parts', (P, L): each tag's highest score.

    Only one tag of a group can apply. So the parts that are surest about a group vote, and its tags share the score.
    """
    implied = scheme.with_ancestors(scores)
    shares = np.ones(scores.shape[1])
    for names in scheme.groups.values():
        members = [scheme.names.index(name) for name in names]
        votes = (implied[:, members] == implied[:, members].max()).sum(0)
        shares[members] = votes / votes.sum()
    guess = scores.max(0) * shares
    for tag, ancestors in scheme.ancestors.items():  # a child must not bring back a parent that was outvoted
        guess[tag] *= shares[list(ancestors)].prod()
    return guess


class Parted:
    """The texts of one round.

    Attributes:
        to_send: their parts, but for those whose guesses are kept.
        too_long: the positions of the texts that are not sent.
    """

    def __init__(self, texts: Sequence[str], scheme: Scheme, kept: KeptGuesses | None) -> None:
        self._scheme = scheme
        self._reader = TagReader(scheme.names, aliases=scheme.aliases)
        self._kept = kept or KeptGuesses(None, "", scheme)
        self.too_long = [owner for owner, text in enumerate(texts) if len(text) > LONGEST_SENT]
        parts = [
            part for owner, text in enumerate(texts) if len(text) <= LONGEST_SENT for part in parts_of(text, owner)
        ]
        of_long = [part for part in parts if part.n_parts > 1]
        self._known = {of_long[place]: own for place, own in self._kept.find([part.key for part in of_long]).items()}
        self._arrived: dict[int, list[np.ndarray | Gap]] = {}  # by the text's position
        self.to_send = [part for part in parts if part not in self._known]

    @property
    def counts(self) -> dict[str, int]:
        """How many texts go in parts, the parts that they have yet to send, and how many texts are too long."""
        owners = [part.owner for part in self.to_send if part.n_parts > 1]
        return {"in_parts": len(set(owners)), "parts": len(owners), "too_long": len(self.too_long)}

    def by_text(self, replies: Iterator[Reply]) -> Iterator[Reply]:
        """From replies about the parts `to_send`. A text is in the reply that brings its last part."""
        settled = dict.fromkeys(self.too_long, Gap(TOO_LONG, is_final=True)) | self._completed(self._known)
        if settled:
            yield Reply(settled, calls=0)
        for reply in replies:
            others_passed = not all(isinstance(own, Gap) for own in reply.guesses.values())
            whole: dict[int, Any] = {}
            of_long: dict[Part, np.ndarray | Gap] = {}
            for place, own in reply.guesses.items():
                part = self.to_send[place]
                if isinstance(own, Gap) and others_passed:
                    own = own._replace(is_final=True)
                if part.n_parts == 1:
                    whole[part.owner] = own
                else:
                    of_long[part] = own if isinstance(own, Gap) else read_guess(as_text(own), self._reader)[0]
            self._kept.add({part.key: own for part, own in of_long.items() if not isinstance(own, Gap)})
            yield reply._replace(guesses=whole | self._completed(of_long))

    def _completed(self, by_part: dict[Part, Any]) -> dict[int, Any]:
        """Take these parts' guesses, and give those of the texts that now have all their parts."""
        found = {}
        for part, own in by_part.items():
            self._arrived.setdefault(part.owner, []).append(own)
            if len(self._arrived[part.owner]) == part.n_parts:
                found[part.owner] = self._guess(self._arrived.pop(part.owner))
        return found

    def _guess(self, of_parts: list[np.ndarray | Gap]) -> dict[str, float] | Gap:
        """A part with no guess could have any tag, so its text has none either."""
        if gaps := [own for own in of_parts if isinstance(own, Gap)]:
            return max(gaps, key=lambda gap: (gap.is_final, gap.cause != NOT_SENT))
        scores = joined(np.array(of_parts), self._scheme).tolist()
        by_name = zip(self._scheme.names, scores, strict=True)
        return {name: 1 if score == 1 else score for name, score in by_name if score}


def long_texts_in_words(in_parts: int, parts: int, too_long: int) -> str:
    """For a job's size, from `Parted.counts`."""
    sentences = []
    if in_parts:
        texts = "1 long text goes" if in_parts == 1 else f"{in_parts:,} long texts go"
        sentences.append(f"{texts} in {counted(parts, 'part')}, which this size counts.")
    if too_long:
        texts = "1 text has" if too_long == 1 else f"{too_long:,} texts have"
        sentences.append(f"{texts} {TOO_LONG}, and will not be sent. Split such a text into several items.")
    return " ".join(sentences)
