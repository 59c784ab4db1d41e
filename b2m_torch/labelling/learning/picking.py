"""Which items go into a batch."""

from dataclasses import dataclass, replace

import numpy as np

from b2m_torch.errors import InputError, how
from b2m_torch.labelling.learning.informative import likeness, most_informative
from b2m_torch.labelling.learning.passages import passage_cells
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.sheets.handing_out import Batch, Form
from b2m_torch.labelling.store.queries import REMOVED
from b2m_torch.models.baselines.frequency import LabelFrequency


class NothingLeft(InputError):
    """No item is free to be handed out."""


@dataclass(frozen=True)
class Request:
    """At most one of `tag`, `search` and `like` steers the batch."""

    n: int
    person: str = ""
    overlap: float = 0.0  # the share of the batch that another person has, or has answered
    tag: str | None = None
    search: str | None = None
    like: str | None = None
    answered_only: bool = False  # whether a hunt takes only answered items that leave its tag open
    n_spare: int = 0  # random items after an informative batch, for people who outrun the picks
    quotes: bool = True  # whether long texts come with the passages of their suggested tags

    @property
    def kind(self) -> str:
        kinds = {"hunt": self.tag, "search": self.search, "like": self.like}
        if len(given := [kind for kind, value in kinds.items() if value is not None]) > 1:
            raise InputError("Give only one of a tag, a search and an item to be like.")
        return next(iter(given), "informative")


def next_batch(snapshot: Snapshot, request: Request) -> Batch:
    kind, answers = request.kind, snapshot.answers
    out = np.array([handout.item for handout in snapshot.handouts if handout.is_out], np.int64)
    last = [item for item, state in answers.states.items() if state != REMOVED]  # postponed, or left over from an audit
    last += snapshot.ledger.audit.gaps.tolist()
    last += snapshot.features.present[snapshot.evidence.pool.is_empty].tolist()
    answered = answers.items[answers.is_whole]
    removed = [item for item, state in answers.states.items() if state == REMOVED]
    taken = np.unique(np.concatenate([answered, out, removed]).astype(np.int64))
    if len(np.union1d(taken, last)) < len(snapshot.features.ids):
        taken = np.union1d(taken, last).astype(np.int64)
    generator = np.random.default_rng([snapshot.settings["seed"], len(answers.all), len(snapshot.handouts)])
    free, question = generator.permutation(np.delete(np.arange(len(snapshot.features.ids)), taken)), None

    shared = _for_a_second_person(snapshot, request, generator) if kind == "informative" else free[:0]
    if request.tag is not None:
        question = snapshot.tag_set.find(request.tag)
        is_open = np.isnan(snapshot.labels[:, question]) & ~answers.is_disputed[~answers.is_audit, question]
        unanswered = free[:0] if request.answered_only else free[~np.isin(free, snapshot.labelled)]
        free = np.concatenate([unanswered, np.setdiff1d(snapshot.labelled[is_open], out)])
        if request.answered_only and not len(free):
            raise NothingLeft(f"No answered item that is not out leaves {request.tag!r} open.")
        rows = _best(free, snapshot.probabilities(free)[:, question], request.n)
    elif request.like is not None:
        free = free[free != (like := snapshot.features.position(request.like))]
        rows = _best(free, likeness(snapshot, like, free), request.n)
    elif request.search is not None:
        if not len(rows := free[snapshot.features.with_phrase(request.search)[free]][: request.n]):
            raise InputError(f"No item that is neither answered nor out has the phrase {request.search!r}.")
    else:
        pending = np.setdiff1d(out, [*answers.items, *answers.states]).astype(np.int64)
        n_own = request.n - len(shared)
        rows = most_informative(snapshot, n_own, taken, pending) if n_own > 0 else free[:0]
        rows = np.concatenate([rows, free[~np.isin(free, rows)][: request.n_spare]])
    if not len(rows := np.concatenate([rows, shared])):
        raise NothingLeft(f"Every item has an answer or is out.{how(' b2m release takes batches back.', '')}")

    batch = replace(batch_of(snapshot, rows, kind, question, n_shared=len(shared)), person=request.person)
    return _with_passages(snapshot, batch, question) if request.quotes else batch


def batch_of(snapshot: Snapshot, rows: np.ndarray, kind: str, question: int | None = None, n_shared: int = 0) -> Batch:
    """With suggestions, but for a review and the last `n_shared` rows."""
    form = Form(snapshot.scheme, snapshot.features.layout.image_column)
    batch = Batch(kind, "", rows, snapshot.features.as_read(rows), form, len(snapshot.labelled))
    if kind == "review":
        return batch
    questions = None if question is None else np.where(np.isin(rows, snapshot.labelled), question, -1)
    return _with_suggestions(snapshot, replace(batch, questions=questions), n_shared)


def _with_suggestions(snapshot: Snapshot, batch: Batch, n_shared: int) -> Batch:
    has_answers = len(snapshot.labelled) > 0
    if not has_answers and not snapshot.guesses and snapshot.features.pool.hints is None:
        return batch
    # One tag that was given to many items is shown with the suggestions.
    is_partial = np.isin(batch.rows, snapshot.answers.items[~snapshot.answers.is_whole])
    known = np.where(is_partial[:, None], snapshot.answers.of(batch.rows), np.nan)
    p, suggested, _ = snapshot.decide(batch.rows, known)
    if batch.questions is not None:
        suggested &= (batch.questions[:, None] < 0) | (batch.questions[:, None] == np.arange(p.shape[1]))
    # The model has learned the first person's answer, and would give it away to the second.
    is_blind = np.arange(len(p)) >= len(p) - n_shared
    # Steered rows are no fair test of the model, so only the others get forecasts for status to score.
    forecasts = _forecasts(snapshot, batch.rows) if has_answers and batch.kind == "informative" else None
    return replace(
        batch, suggested=np.where(is_blind[:, None], np.nan, suggested), probabilities=p, forecasts=forecasts
    )


def _with_passages(snapshot: Snapshot, batch: Batch, hunted: int | None) -> Batch:
    """Of the suggested tags and the hunted one, in the rows that get suggestions."""
    wanted = batch.shown == 1
    if hunted is not None:
        wanted[:, hunted] = ~np.isnan(batch.shown[:, hunted])
    return replace(batch, passages=passage_cells(snapshot, batch.rows, wanted))


def _forecasts(snapshot: Snapshot, items: np.ndarray) -> np.ndarray:
    """(M, 3, L): probabilities from the predictor, from one with the first half of the answers, and tag frequency."""
    learned, cases = snapshot.learned, snapshot.cases(items)
    half = (len(learned.answered.places) + 1) // 2
    if snapshot.is_quick:  # it moves in steps of about a tenth, so that few fits are needed
        half -= half % 2 ** max(half.bit_length() - 4, 0)
    latest = snapshot.predictor.with_network_of(replace(learned, trained=None))
    earlier = snapshot.fits.predictor(learned.with_first_answers(half), is_quick=snapshot.is_quick)
    frequency = LabelFrequency().fit(snapshot.features.rows(snapshot.labelled), snapshot.labels)
    forecasts = latest.unguessed(cases), earlier.unguessed(cases), frequency.predict_proba(cases.rows).cpu().numpy()
    return np.stack(forecasts, axis=1)


def _for_a_second_person(snapshot: Snapshot, request: Request, generator: np.random.Generator) -> np.ndarray:
    if not request.overlap or not request.person:
        return np.empty(0, np.int64)
    answers = snapshot.answers
    people: dict[int, set[str]] = {}
    for item, person in [
        *((a.item, a.person) for a in answers.all if not a.is_partial),
        *((h.item, h.person) for h in snapshot.handouts if h.is_out),
    ]:
        people.setdefault(item, set()).add(person)
    settled = {*answers.items[answers.is_confirmed].tolist(), *answers.states}
    once = [
        item
        for item, names in people.items()
        if len(names) == 1 and names.isdisjoint({"", request.person}) and item not in settled
    ]
    n_shared = int(request.overlap * request.n + generator.random() * (1 - 1e-9))  # so that small batches share too
    return generator.permutation(np.array(once, np.int64))[:n_shared]


def _best(candidates: np.ndarray, scores: np.ndarray, n: int) -> np.ndarray:
    return candidates[np.argsort(-scores, kind="stable")[:n]]
