"""`LLM`: a teacher behind any OpenAI-compatible endpoint."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Annotated, Any

from pydantic import Field, ValidationError

from b2m_torch._utils.options import Count, Positive, checked
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError
from b2m_torch.io.table import as_text
from b2m_torch.io.tag_lists import Tags, scheme_of
from b2m_torch.teachers import prompts
from b2m_torch.teachers.endpoint import Endpoint
from b2m_torch.teachers.prompts import Example, ItemGuess, MadeUp, ThemeName
from b2m_torch.teachers.replies import PASSING, Gap, Reply

THEMES_AT_ONCE = 4
Nearest = Callable[[list[int], int], list[Example]]  # up to so many answered items, for these texts' positions


class LLM:
    """Nothing is sent until it is asked.

    Args:
        url: of the endpoint, such as "http://localhost:11434/v1".
        model: its name there.
        key: by default from B2M_LLM_KEY or, for OpenAI's own endpoint, OPENAI_API_KEY.
        guidelines: the team's own, which go into every prompt.
        n_nearest: how many answered items a project shows it with each batch, of those most like the batch.
        batch_size: items in a request. With 1 and no nearest items, no text can sway another's tags.
        n_parallel: requests at once.
        timeout: seconds for a reply. A request is tried three times.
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
        batch_size: Count = 10,
        n_parallel: Count = 4,
        timeout: Positive = 120.0,
    ) -> None:
        if not isinstance(key, str | None):  # checked here, since the usual message would quote it
            raise InputError("The key must be a string.")
        self._endpoint, self.guidelines = Endpoint(url, model, key, timeout), guidelines.strip()
        self.n_nearest, self.batch_size, self.n_parallel = n_nearest, batch_size, n_parallel

    def __repr__(self) -> str:
        return f"LLM({self._endpoint.url!r}, model={self._endpoint.model!r})"

    @property
    def name(self) -> str:
        """It differs where the guesses may."""
        guidelines = f", guidelines {hashlib.sha256(self.guidelines.encode()).hexdigest()[:6]}" * bool(self.guidelines)
        return f"{self._endpoint.model} at {self._endpoint.url}{guidelines}"

    def __call__(self, texts: Sequence[str], tags: Tags) -> list[str | None]:
        """For each text its guess, as JSON with 1 for sure and 0.5 for perhaps, or None."""
        found = {
            place: guess for reply in self.replies(texts, scheme_of(tags)) for place, guess in reply.guesses.items()
        }
        return [None if isinstance(found[place], Gap) else as_text(found[place]) for place in range(len(texts))]

    def prompt(self, texts: Sequence[str], tags: Tags, examples: Sequence[Example] = ()) -> str:
        """What it would send about these texts."""
        messages = prompts.for_guesses(texts, scheme_of(tags), self.guidelines, examples)
        return "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in messages)

    def replies(self, texts: Sequence[str], scheme: Scheme, nearest: Nearest | None = None) -> Iterator[Reply]:
        """As they arrive. Each text is in one of them."""

        def job(batch: list[int]) -> Callable[[], Reply]:
            examples = nearest(batch, self.n_nearest) if nearest and self.n_nearest else []
            return partial(self._guesses, {place: texts[place] for place in batch}, scheme, examples)

        return self._in_parallel(map(job, prompts.batches(texts, self.batch_size)))

    def examples(self, tags: Sequence[int], n: int, scheme: Scheme) -> Iterator[Reply]:
        """For each of these tags, by its position, a list of n `MadeUp` texts."""

        def made_up(tag: int) -> Reply:
            messages = prompts.for_examples(scheme.names[tag], n, scheme, self.guidelines)
            items, tokens = self._endpoint.items(messages, prompts.examples_schema(n, scheme))
            return Reply({tag: items if isinstance(items, Gap) else _valid(MadeUp, items)[:n]}, 1, tokens)

        return self._in_parallel(partial(made_up, tag) for tag in tags)

    def names(self, themes: Sequence[tuple[str, list[str]]]) -> dict[int, ThemeName]:
        """By their positions, for themes that each have their words and some texts. It may leave some out."""

        def named(start: int) -> Reply:
            some = themes[start : start + THEMES_AT_ONCE]
            items, tokens = self._endpoint.items(
                prompts.for_names(some, self.guidelines), prompts.names_schema(len(some))
            )
            said = [] if isinstance(items, Gap) else _valid(ThemeName, items)
            return Reply({start + own.id - 1: own for own in said if 0 < own.id <= len(some)}, 1, tokens)

        replies = self._in_parallel(partial(named, start) for start in range(0, len(themes), THEMES_AT_ONCE))
        return {place: name for reply in replies for place, name in reply.guesses.items()}

    def _guesses(self, texts: dict[int, str], scheme: Scheme, examples: list[Example]) -> Reply:
        """A batch that fails as a whole is halved, as one item may be to blame, or the length."""
        messages = prompts.for_guesses(list(texts.values()), scheme, self.guidelines, examples)
        items, tokens = self._endpoint.items(messages, prompts.guesses_schema(len(texts), scheme))
        if isinstance(items, Gap):
            if len(texts) == 1 or items.cause in PASSING:
                return Reply(dict.fromkeys(texts, items), 1, tokens)
            a, b = (self._guesses(dict(list(texts.items())[start::2]), scheme, examples[::2]) for start in (0, 1))
            return Reply(
                a.guesses | b.guesses,
                1 + a.calls + b.calls,
                tokens + a.tokens + b.tokens,
                a.extra_items + b.extra_items,
            )
        said, places = _valid(ItemGuess, items), dict(enumerate(texts, 1))
        times = Counter(own.id for own in said)
        guesses: dict[int, Any] = dict.fromkeys(texts, Gap("missing from the reply"))
        for own in (own for own in said if own.id in places):
            scores = dict.fromkeys(own.perhaps, 0.5) | dict.fromkeys(own.sure, 1)
            guesses[places[own.id]] = scores if times[own.id] == 1 else Gap("twice in the reply")
        return Reply(guesses, 1, tokens, sum(own.id not in places for own in said))

    def _in_parallel(self, jobs: Iterable[Callable[[], Reply]]) -> Iterator[Reply]:
        """The first goes alone, so that a wrong address or key costs one request. None starts until one is taken."""
        waiting, threads, error = iter(jobs), ThreadPoolExecutor(self.n_parallel), None
        yield from (job() for job in islice(waiting, 1))
        running: set[Future[Reply]] = set()
        try:
            while running := running | set(
                map(threads.submit, islice(waiting, 0 if error else self.n_parallel - len(running)))
            ):
                done, running = wait(running, return_when=FIRST_COMPLETED)
                error = next(filter(None, (own.exception() for own in done)), error)  # the others are paid for
                yield from (own.result() for own in done if not own.exception())
        finally:
            threads.shutdown(wait=False)
        if error:
            raise error


def _valid(form: Any, items: list[Any]) -> list[Any]:
    found = []
    for item in items:
        with suppress(ValidationError):
            found.append(form.model_validate(item))
    return found
