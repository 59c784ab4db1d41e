"""The audit's sample, and its scope: the items that it could have drawn, and the tags that it asked about.

An item gets a random rank at the first draw that finds it free. Those of one draw are a cohort. Audits hand items out
by rank, so the sample is all up to some rank, however it grew. Items that come later and rank below that are a top-up.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from b2m_torch.errors import how, listed
from b2m_torch.evaluation.sample import NEVER
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import AUDIT, TAKEN, Handout, Store
from b2m_torch.labelling.store.states import UNANSWERED, Offered

FREE = f"NOT removed AND position NOT IN (SELECT item FROM {TAKEN} WHERE NOT partial)"
NEARLY_ALL = 0.8  # of the sample, which must have been asked about a tag
USEFUL_AUDIT = 100  # items, for figures that can be signed off
ENOUGH = 200  # items, to which a larger sample may be cut to take in a new cohort


def draw(store: Store, n: int) -> list[Offered]:
    """The next n for an audit: its answered items for a tag that came later, and then the free items of lowest rank."""
    tags = store.tags()
    tags.require_some()
    out = {handout.item for handout in store.out()}
    if not store.column(f"SELECT 1 FROM items WHERE state = '{AUDIT}' LIMIT 1"):
        store.execute("DELETE FROM draws")  # nothing came of them
    _rank_new_items(store, out)
    _note_who_has_left(store, out)
    asked = [(item, tags.positions[tag]) for item, tag in _late_questions(_answers(store), out)]
    query = f"SELECT item FROM draws JOIN items ON item = position WHERE {FREE} ORDER BY rank LIMIT ?"
    drawn = [(item, None) for item in store.column(query, n + len(out)) if item not in out]
    return [(item, "?" * len(tags.stored), None, question) for item, question in [*asked, *drawn][:n]]


def _rank_new_items(store: Store, out: set[int]) -> None:
    query = f"SELECT position FROM items WHERE position NOT IN (SELECT item FROM draws) AND {FREE}"
    new = [item for item in store.column(query) if item not in out]
    if not new:
        return
    (cohort,) = store.column("SELECT coalesce(max(cohort) + 1, 0) FROM draws")
    (n_handouts,) = store.column("SELECT count(*) FROM handouts")
    generator = np.random.default_rng([store.settings()["seed"], n_handouts, cohort, store.n_items()])
    ranks = (generator.permutation(len(new)) + generator.random(len(new))) / len(new)
    rows = [(item, cohort, rank) for item, rank in zip(new, ranks.tolist(), strict=True)]
    store.execute_many("INSERT INTO draws VALUES (?, ?, ?, 0, NULL)", rows)


def _note_who_has_left(store: Store, out: set[int]) -> None:
    """An item that the next draws cannot take is in no frame past the rank that its cohort has reached."""
    gone = out | set(store.column(f"SELECT position FROM items WHERE NOT ({FREE})"))
    noted = set(store.column("SELECT item FROM draws WHERE left_at NOTNULL"))
    store.execute_many("UPDATE draws SET left_at = NULL WHERE item = ?", [(item,) for item in noted - gone])
    reached = dict(store.execute("SELECT cohort, max(rank) FROM draws WHERE drawn GROUP BY cohort"))
    query = "UPDATE draws SET left_at = ? WHERE item = ? AND cohort = ? AND NOT drawn"
    cohorts = store.column("SELECT DISTINCT cohort FROM draws")
    store.execute_many(query, [(reached.get(own, 0), item, own) for item in gone - noted for own in cohorts])


class _Ranked(NamedTuple):
    """The K items that have a rank, in its order. Each is (K,)."""

    items: np.ndarray
    cohorts: np.ndarray
    ranks: np.ndarray
    until: np.ndarray  # the rank up to which it could be drawn
    is_drawn: np.ndarray
    is_due: np.ndarray  # whether it was drawn, or will be in its turn
    is_answered: np.ndarray  # and drawn
    is_waiting: np.ndarray  # on an open card, or on a sheet of which nothing has come back


class Audit:
    """A removed item stays in it, or to remove the hard ones would flatter the model.

    Attributes:
        sample, ranks: the items that count as drawn, (n,). Some may be `gaps`, which were passed over.
        until: the rank up to which each item could have been drawn, (M,).
        items, y: the sample's answered items, and their labels, with NaN for the tags outside the scope.
        unsure: those of them in which a tag is marked unsure, or is in dispute.
        has_item, has_tag: the scope, (M,) and (L,).
    """

    def __init__(self, store: Store, everyones: Answers, handouts: list[Handout]) -> None:
        answers = _answers(store)
        self.n_answered = len(answers.items)
        self.has_item = np.zeros(store.n_items(), bool)
        self.has_tag = np.zeros(len(answers.tags.names), bool)
        self.until = np.full(store.n_items(), NEVER)
        self.items = self.sample = self.gaps = self.unsure = np.empty(0, np.int64)
        self.ranks, self.y = np.empty(0), answers.y[:0]
        self.n_free = self._n_stuck_gaps = self._n_uncounted = 0
        self._counts: dict[str, int] = {}
        if not self.n_answered:
            return

        is_free = np.zeros_like(self.has_item)
        is_free[store.column(f"SELECT position FROM items WHERE {FREE}")] = True
        out = [handout.item for handout in handouts if handout.is_out]
        # One that came back and was answered in a batch still counts. The model is then taken as it was without it.
        answered = np.union1d(answers.items, everyones.items[everyones.is_whole])
        ranked = _ranked(store, is_free, answered, handouts)
        cut, is_covered, is_sampled = _scope(ranked, handouts)
        self.has_item[ranked.items[is_covered]] = True
        self.until[ranked.items[is_covered]] = ranked.until[is_covered]
        self.sample, self.ranks = ranked.items[is_sampled], ranked.ranks[is_sampled]
        self.items = ranked.items[is_sampled & ranked.is_answered]
        last_answered = ranked.ranks[is_covered & ranked.is_answered].max(initial=0)
        is_gap = is_covered & ranked.is_drawn & ~ranked.is_answered & ~ranked.is_waiting
        unfinished = ranked.items[is_gap & (is_sampled | (ranked.ranks < last_answered))]
        is_gap &= is_sampled | ((ranked.ranks < last_answered) & ~is_sampled.any())
        self.gaps = ranked.items[is_gap]

        n_unasked = _are_unasked(answers)[np.isin(answers.items, self.items)].sum(0)
        self.has_tag = n_unasked <= (1 - NEARLY_ALL) * len(self.items)
        is_audited = np.isin(self.items, answers.items)[:, None]
        y = np.where(is_audited, answers.of(self.items), everyones.of(self.items))
        self.y = np.where(self.has_tag, y, np.nan)

        self.n_free = int(is_free.sum())
        n_outside = int((is_free & ~self.has_item).sum())
        is_free[out] = False
        is_unsure = (np.isnan(answers.y) & ~_are_unasked(answers)).any(1)
        self.unsure = np.intersect1d(answers.items[is_unsure], self.items)
        n_new = _top_up(ranked, is_free, cut, is_covered, len(self.items))
        self._counts = {
            "items_outside": n_outside,
            "unanswered": len(self.gaps),
            "unsure": len(self.unsure),
            "removed": len(np.setdiff1d(self.items, everyones.items)),
            "top_up": n_new + int(is_free[unfinished].sum()) + len(_late_questions(answers, set(out))),
        }
        self._n_stuck_gaps = int((~is_free[unfinished]).sum())
        self._n_uncounted = int((is_covered & ranked.is_answered & ~is_sampled).sum()) * (len(unfinished) > 0)

    def scope(self, names: list[str]) -> dict[str, Any]:
        """As plain values. `limits` says in words what it lacks, and the step that ends each lack."""
        scope: dict[str, Any] = self._counts | {"tags_outside": np.array(names, object)[~self.has_tag].tolist()}
        limits = []
        if scope["tags_outside"]:
            limits.append(f"It has yet to be asked about {listed(scope['tags_outside'])}, which came later.")
        if scope["items_outside"]:
            limits.append(f"It says nothing of {scope['items_outside']:,} of the items, which it could not have drawn.")
        if scope["unanswered"]:
            limits.append(f"{scope['unanswered']:,} of its items were passed over, so it assumes the worst of them.")
        if self._n_uncounted:
            limits.append(f"{self._n_uncounted:,} of its answers count only once those drawn before them are in.")
        if scope["top_up"]:
            limits.append(f"An audit of {scope['top_up']:,} more would complete it.")
        if self._n_stuck_gaps:
            step = how("Teach the rest of their sheet, and restore any that were removed.", "")
            limits.append(f"{self._n_stuck_gaps:,} of its items are still on a sheet, or removed. {step}")
        if scope["unsure"]:
            step = how("b2m review lists them first.", "Review shows them first.")
            limits.append(
                f"In {scope['unsure']:,} of its items a tag is marked unsure or is in dispute, so it assumes the worst "
                f"there. {step}"
            )
        if scope["removed"]:
            limits.append(f"{scope['removed']:,} of its items have been removed, and still count.")
        return scope | {"limits": " ".join(map(str.strip, limits))}


def _answers(store: Store) -> Answers:
    """Of the audit's items that have a whole answer."""
    query = f"SELECT position FROM items WHERE state != '' AND state = '{AUDIT}' AND NOT ({UNANSWERED})"
    return Answers(store, store.column(query), with_removed=True)


def _are_unasked(answers: Answers) -> np.ndarray:
    """(N, L): whether the tag is unknown because it came after the item's answers."""
    tags = answers.tags
    marks = [next(iter(people.values())).verdicts.ljust(len(tags.stored), "-") for people in answers.standing.values()]
    codes = np.frombuffer("".join(marks).encode(), "S1").reshape(len(marks), len(tags.stored))
    return (codes[:, tags.positions] == b"-") & np.isnan(answers.said)


def _late_questions(answers: Answers, out: set[int]) -> list[tuple[int, int]]:
    """Pairs of an item and the first tag that came after its answers."""
    pairs = zip(answers.items.tolist(), _are_unasked(answers), answers.is_audit, strict=True)
    return [(item, int(late.argmax())) for item, late, is_there in pairs if late.any() and is_there and item not in out]


def _ranked(store: Store, is_free: np.ndarray, answered: np.ndarray, handouts: list[Handout]) -> _Ranked:
    query = "SELECT item, cohort, rank, drawn, coalesce(left_at, 1) FROM draws ORDER BY rank"
    columns = np.array(store.execute(query).fetchall()).reshape(-1, 5).T
    items, cohorts = columns[:2].astype(np.int64)
    ranks, is_drawn = columns[2], columns[3] == 1
    is_answered = is_drawn & np.isin(items, answered)
    begun = {own.batch for own in handouts if own.kind == "audit" and not own.is_out}
    waiting = [own.item for own in handouts if own.is_out and (own.expires is not None or own.batch not in begun)]
    is_waiting = is_drawn & ~is_answered & np.isin(items, waiting)
    until = np.where(is_drawn & ~is_waiting, ranks, columns[4])
    return _Ranked(items, cohorts, ranks, until, is_drawn, is_drawn | is_free[items], is_answered, is_waiting)


def _scope(ranked: _Ranked, handouts: list[Handout]) -> tuple[float, np.ndarray, np.ndarray]:
    """The rank below which the sample counts, and whether each ranked item is in the scope, and in the sample.

    It takes in as many cohorts as it can without losing much of the sample.
    """
    cohorts = np.unique(ranked.cohorts)
    reaches = np.array([_reach(ranked, ranked.cohorts == cohort) for cohort in cohorts])
    on_sheets = [own.item for own in handouts if own.is_out and own.expires is None]
    is_on_a_sheet = ranked.is_waiting & np.isin(ranked.items, on_sheets)
    options = []
    for cut in np.unique(reaches):
        is_covered = np.isin(ranked.cohorts, cohorts[reaches >= cut])
        is_sampled = is_covered & ranked.is_drawn & ~ranked.is_waiting & (ranked.ranks < cut)
        if is_covered.any() and len(np.unique(ranked.cohorts[is_covered])) > 1:
            # A sheet that has not come back may have one cohort's draws of some ranks, without which no other's count.
            missing = ranked.ranks[is_covered & is_on_a_sheet & (ranked.ranks < cut)]
            is_sampled &= (ranked.ranks < missing.min(initial=1)) | (ranked.ranks > missing.max(initial=0))
        options.append((float(cut), is_covered, is_sampled))
    if not options:
        return 0.0, ranked.is_drawn, ranked.is_drawn
    sizes = [int((is_sampled & ranked.is_answered).sum()) for _, _, is_sampled in options]
    least = 0.9 * min(max(sizes), ENOUGH)
    return next(option for option, size in zip(options, sizes, strict=True) if size >= least)


def _reach(ranked: _Ranked, is_own: np.ndarray) -> float:
    """The rank below which most of a cohort's draws have an answer. Those that are not due yet come after it."""
    is_own = is_own & ranked.is_due
    is_passed_over = ranked.is_drawn & ~ranked.is_answered & ~ranked.is_waiting
    surplus = np.append(0, (ranked.is_answered[is_own] - 0.99 * is_passed_over[is_own]).cumsum())
    return float(np.append(ranked.ranks[is_own], 1)[surplus.argmax()])


def _top_up(ranked: _Ranked, is_free: np.ndarray, cut: float, is_covered: np.ndarray, n_answered: int) -> int:
    """How many of the free items must be drawn for the sample to speak for all of them."""
    is_due = is_free[ranked.items]
    n_unranked = int(is_free.sum() - is_due.sum())
    n_outside = n_unranked + int((is_due & ~is_covered).sum())
    if not n_outside:
        return 0
    wanted = float(ranked.ranks[is_covered & ranked.is_answered & (ranked.ranks < cut)].max(initial=0))
    if wanted * n_outside > ENOUGH:  # it is cheaper to cut the sample
        wanted = min(wanted, 1.1 * min(n_answered, ENOUGH) / (ranked.is_due.sum() + n_unranked))
    is_lacking = is_due & (ranked.ranks <= wanted) & ~(is_covered & ranked.is_drawn)
    return max(int(is_lacking.sum()) + math.ceil(wanted * n_unranked), 1)
