"""`LLM`: a teacher behind any OpenAI-compatible endpoint."""

import hashlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, ValidationError

from b2m_torch._utils.options import Count, Positive, checked
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, note
from b2m_torch.io.table import as_text
from b2m_torch.io.tag_cells import TagReader
from b2m_torch.io.tag_lists import Tags, scheme_of
from b2m_torch.items.guesses import read_guess
from b2m_torch.teachers import faults, prompts
from b2m_torch.teachers.endpoint import Endpoint
from b2m_torch.teachers.job import Job, Question
from b2m_torch.teachers.kept import KeptGuesses
from b2m_torch.teachers.parts import Part, Parted, long_texts_in_words, parts_of
from b2m_torch.teachers.prompts import Example, ItemGuess, MadeUp, Prompt, ThemeName
from b2m_torch.teachers.replies import BATCH_SIZE, Asked, Gap, Reply

THEMES_AT_ONCE = 4
LONG_LIST, SHORTLIST = 150, 12  # tags: past the first number, each item brings only the second


class Help(NamedTuple):
    """What a project or a tagger knows of some texts."""

    p: np.ndarray | None = None  # the student's probabilities, (n, L)
    nearest: Callable[[list[int], int], list[Example]] | None = None  # up to so many answered items, for these texts
    kept: KeptGuesses | None = None  # for the parts of long texts


class LLM:
    """Nothing is sent until it is asked.

    Args:
        url: of the endpoint, such as "http://localhost:11434/v1".
        model: its name there.
        key: by default from B2M_LLM_KEY or, for OpenAI's own endpoint, OPENAI_API_KEY.
        guidelines: the team's own, which go into every prompt.
        n_nearest: how many answered items a project shows it with each batch, of those most like the batch.
        batch_size: items, or parts of long ones, in a request. With 1 and no nearest items, no text can sway
            another's tags.
        n_parallel: requests at once.
        timeout: seconds for a reply. A request is tried three times.
        token_budget: for one job, all requests together. Without it, a job stops at twice its stated size.
        price: of a million tokens, for a job's cost in money.
        shortlist: how many of its likeliest tags each item brings into a prompt. By default that is all, or 12 of a
            list of over 150.
    """

    @checked
    def __init__(
        self,
        url: str,
        *,
        model: str,
        key: Any = None,
        guidelines: str = "",
        n_nearest: Annotated[int, Field(ge=0)] = 0,
        batch_size: Count = BATCH_SIZE,
        n_parallel: Count = 4,
        timeout: Positive = 120.0,
        token_budget: Count | None = None,
        price: Annotated[float, Field(ge=0)] | None = None,
        shortlist: Count | None = None,
    ) -> None:
        if not isinstance(key, str | None):  # checked here, since the usual message would quote it
            raise InputError("The key must be a string.")
        self._endpoint, self.guidelines = Endpoint(url, model, key, timeout), guidelines.strip()
        self.n_nearest, self.batch_size, self.n_parallel = n_nearest, batch_size, n_parallel
        self.token_budget, self.price, self.shortlist = token_budget, price, shortlist
        self._is_stopping = threading.Event()

    def __repr__(self) -> str:
        return f"LLM({self._endpoint.url!r}, model={self._endpoint.model!r})"

    @property
    def name(self) -> str:
        """It differs where the guesses may."""
        guidelines = f", guidelines {hashlib.sha256(self.guidelines.encode()).hexdigest()[:6]}" * bool(self.guidelines)
        return f"{self._endpoint.model} at {self._endpoint.url}{guidelines}"

    def __call__(self, texts: Sequence[str], tags: Tags) -> list[str | None]:
        """For each text its guess, as JSON with 1 for sure and 0.5 for perhaps, or None."""
        job, scheme = self.job(), scheme_of(tags)
        parted = Parted(texts, scheme, None)
        job.sized(*self.size_of(self.prompts(parted, scheme, Help())))
        found = {
            place: own for reply in self.replies(job, parted, scheme, Help()) for place, own in reply.guesses.items()
        }
        if job.tally.stopped:
            note(job.tally.stopped)
        if parted.too_long:
            note(long_texts_in_words(0, 0, len(parted.too_long)))
        return [None if isinstance(found[place], Gap) else as_text(found[place]) for place in range(len(texts))]

    def prompt(self, texts: Sequence[str], tags: Tags, examples: Sequence[Example] = ()) -> str:
        """What it would send about these texts, if all their parts went in one request."""
        parts = [part for text in texts for part in parts_of(text)]
        return str(prompts.for_guesses(parts, scheme_of(tags), self.guidelines, examples))

    def stop(self) -> None:
        """From any thread: start no further request. The job ends once those under way are in."""
        self._is_stopping.set()

    def job(self, tally: Asked | None = None) -> Job:
        self._is_stopping.clear()
        return Job(self._endpoint, tally or Asked(), self.n_parallel, self.token_budget, self.price, self._is_stopping)

    def n_listed(self, scheme: Scheme) -> int | None:
        """How many tags each item brings into a prompt, or None for all."""
        n = self.shortlist or (SHORTLIST if len(scheme.names) > LONG_LIST else None)
        return n if n and n < len(scheme.names) else None

    def prompts(self, parted: Parted, scheme: Scheme, known: Help) -> list[Prompt]:
        """All that it would send. The first one's answered items stand in for the others'."""
        batches = [[parted.to_send[place] for place in batch] for batch in self._batches(parted)]
        examples = self._nearest(batches[0], known) if batches else []
        known = known._replace(nearest=lambda *_: examples)
        return [self._for_guesses(parts, scheme, known) for parts in batches]

    @staticmethod
    def size_of(asked: Sequence[Prompt]) -> tuple[int, float]:
        """Calls and tokens."""
        return len(asked), sum(prompt.tokens for prompt in asked)

    def replies(self, job: Job, parted: Parted, scheme: Scheme, known: Help) -> Iterator[Reply]:
        """As they arrive. Each text is in one of them."""
        reader = TagReader(scheme.names, aliases=scheme.aliases)

        def question(batch: list[int]) -> Question:
            prompt = self._for_guesses([parted.to_send[place] for place in batch], scheme, known)
            return Question(prompt, lambda items: _guesses(batch, items, reader, job.tally))

        owners = [part.owner for part in parted.to_send]
        return parted.by_text(job.run(self._batches(parted), question, owners))

    def example_prompt(self, tag: int, n: int, scheme: Scheme) -> Prompt:
        """Of a long list, it shows the tags around this one."""
        if len(scheme.names) > LONG_LIST:
            shown = _only(scheme, np.arange(len(scheme.names))[max(tag - SHORTLIST, 0) : tag + SHORTLIST + 1])
        else:
            shown = scheme
        return prompts.for_examples(scheme.names[tag], n, shown, self.guidelines)

    def examples(self, job: Job, tags: Sequence[int], n: int, scheme: Scheme) -> Iterator[Reply]:
        """For each of these tags, by its position, a list of n `MadeUp` texts."""

        def question(batch: list[int]) -> Question:
            (tag,) = batch
            prompt = self.example_prompt(tag, n, scheme)
            return Question(prompt, lambda items: {tag: _valid(MadeUp, items)[:n] or Gap(faults.UNREADABLE)})

        job.sized(*self.size_of([self.example_prompt(tag, n, scheme) for tag in tags]))
        return job.run(([tag] for tag in tags), question)

    def names(self, themes: Sequence[tuple[str, list[str]]]) -> dict[int, ThemeName]:
        """By their positions, for themes that each have their words and some texts. It may leave some out."""

        def question(batch: list[int]) -> Question:
            prompt = prompts.for_names([themes[place] for place in batch], self.guidelines)
            return Question(prompt, lambda items: _names(batch, items))

        places = list(range(len(themes)))
        size = min(self.batch_size, THEMES_AT_ONCE)
        batches = [places[start : start + size] for start in places[::size]]
        job = self.job()
        job.sized(*self.size_of([question(batch).prompt for batch in batches]))
        found = {place: own for reply in job.run(batches, question) for place, own in reply.guesses.items()}
        if job.tally.stopped:
            note(job.tally.stopped)
        return {place: own for place, own in found.items() if not isinstance(own, Gap)}

    def _batches(self, parted: Parted) -> Iterator[list[int]]:
        return prompts.batches([part.text for part in parted.to_send], self.batch_size)

    def _nearest(self, parts: list[Part], known: Help) -> list[Example]:
        owners = list(dict.fromkeys(part.owner for part in parts))
        return known.nearest(owners, self.n_nearest) if known.nearest and self.n_nearest else []

    def _for_guesses(self, parts: list[Part], scheme: Scheme, known: Help) -> Prompt:
        """A part has the shortlist of its whole text."""
        examples = self._nearest(parts, known)
        if (n := self.n_listed(scheme)) and known.p is not None:
            p = known.p[[part.owner for part in parts]]
            scheme = _only(scheme, np.argsort(-p, kind="stable")[:, :n].ravel())
            examples = [(text, [tag for tag in tags if tag in scheme.descriptions]) for text, tags in examples]
        return prompts.for_guesses(parts, scheme, self.guidelines, examples)


def _only(scheme: Scheme, tags: np.ndarray) -> Scheme:
    """These tags and their ancestors."""
    kept = {*tags.tolist(), *(above for tag in tags.tolist() for above in scheme.ancestors.get(tag, ()))}
    return scheme.only([scheme.names[tag] for tag in sorted(kept)])


def _guesses(batch: list[int], items: list[Any], reader: TagReader, tally: Asked) -> dict[int, Any]:
    said, ids = _valid(ItemGuess, items), prompts.item_ids(len(batch))
    numbers = [own.id for own in said]
    if numbers in (list(range(len(batch))), list(range(1, len(batch) + 1))):  # it has counted them all, in order
        ids = numbers
    places, times = dict(zip(ids, batch, strict=True)), Counter(numbers)
    guesses: dict[int, Any] = dict.fromkeys(batch, Gap(faults.MISSING))
    for own in said:
        if own.id in places:
            scores = dict.fromkeys(own.perhaps, 0.5) | dict.fromkeys(own.sure, 1)
            guesses[places[own.id]] = Gap("twice in the reply") if times[own.id] > 1 else _known(scores, reader)
    tally.extra_items += sum(number not in places for number in numbers)
    return guesses


def _known(scores: dict[str, float], reader: TagReader) -> dict[str, float] | Gap:
    _, unknown = read_guess(as_text(scores), reader)
    return Gap("unknown tag") if unknown else scores


def _names(batch: list[int], items: list[Any]) -> dict[int, Any]:
    said = {own.id: own for own in _valid(ThemeName, items)}
    first = 0 if 0 in said and len(batch) not in said else 1  # it may count from 0
    return {place: said.get(number, Gap(faults.MISSING)) for number, place in enumerate(batch, first)}


def _valid(form: Any, items: list[Any]) -> list[Any]:
    found = []
    for item in items:
        with suppress(ValidationError):
            found.append(form.model_validate(item))
    return found
