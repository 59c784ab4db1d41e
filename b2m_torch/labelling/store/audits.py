"""The audit's sample, and its scope: the items that it could have drawn, and the tags that it asked about.

An item gets a random rank at the first draw that finds it free. Those of one draw are a cohort. Audits hand items out
by rank, so the sample is all up to some rank, however it grew. Items that come later and rank below that are a top-up.
"""

import math
from typing import Any

import numpy as np

from b2m_torch.errors import listed
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import AUDIT, TAKEN, Handout, Store
from b2m_torch.labelling.store.states import Offered

FREE = f"NOT removed AND position NOT IN (SELECT item FROM {TAKEN})"
NEARLY_ALL = 0.8  # of a cohort's items in the sample, or of a tag's cells, which must have an answer
USEFUL_AUDIT = 100  # items, for figures that can be signed off
ENOUGH = 200  # items, to which a larger sample may be cut to take in a new cohort


def draw(store: Store, n: int) -> list[Offered]:
    """The next n for an audit: its answered items for a tag that came later, and then the free items of lowest rank."""
    out, tags = {handout.item for handout in store.out()}, store.tags()
    tags.require_some()
    if not store.column(f"SELECT 1 FROM items WHERE state = '{AUDIT}' LIMIT 1"):
        store.execute("DELETE FROM draws")  # nothing came of them
    query = f"SELECT position FROM items WHERE position NOT IN (SELECT item FROM draws) AND {FREE}"
    if new := [item for item in store.column(query) if item not in out]:
        (cohort,), (n_handouts,) = map(
            store.column, ("SELECT coalesce(max(cohort) + 1, 0) FROM draws", "SELECT count(*) FROM handouts")
        )
        generator = np.random.default_rng([store.settings()["seed"], n_handouts, cohort, store.n_items()])
        ranks = (generator.permutation(len(new)) + generator.random(len(new))) / len(new)
        store.execute_many(
            "INSERT INTO draws VALUES (?, ?, ?, 0, NULL)", zip(new, [cohort] * len(new), ranks.tolist(), strict=True)
        )
    query = f"SELECT item FROM draws JOIN items ON item = position WHERE {FREE} ORDER BY rank LIMIT ?"
    asked = [(item, tags.positions[tag]) for item, tag in _late_questions(_answers(store), out)]
    wanted = [*asked, *((item, None) for item in store.column(query, n + len(out)) if item not in out)]
    return [(item, "?" * len(tags.stored), None, question) for item, question in wanted[:n]]


class Audit:
    """A removed item stays in it, or to remove the hard ones would flatter the model.

    Attributes:
        items, y: the answered ones that stand for the scope, (n,), and their labels, with NaN for other tags.
        sample, sample_y: all up to the rank that is nearly all answered, with NaN for the gaps among them.
        gaps: the items that went out and have no answer, though later ones have.
        has_item, has_tag: the scope, (M,) and (L,).
    """

    def __init__(self, store: Store, everyones: Answers, handouts: list[Handout]) -> None:
        answers, out = _answers(store), [handout.item for handout in handouts if handout.is_out]
        self.has_item, self.n_answered = np.zeros(store.n_items(), bool), len(answers.items)
        self.has_tag = np.zeros(len(answers.tags.names), bool)
        self.items = self.sample = self.gaps = answers.items
        self.y = self.sample_y = answers.y
        self._counts: dict[str, int] = {}
        self.n_free = 0
        if not self.n_answered:
            return
        is_free = np.zeros_like(self.has_item)
        is_free[store.column(f"SELECT position FROM items WHERE {FREE}")] = True
        draws = np.array(store.execute("SELECT item, cohort, rank, drawn FROM draws ORDER BY rank").fetchall()).reshape(
            -1, 4
        )
        ranked, ranked_cohorts = draws[:, :2].T.astype(np.int64)
        draws = draws[is_free[ranked] | (draws[:, 3] == 1)]  # the others have left the pool by chance
        (items, cohorts), ranks = draws[:, :2].T.astype(np.int64), draws[:, 2]
        is_answered, n_unranked = np.isin(items, answers.items), is_free.sum() - is_free[ranked].sum()

        cut, is_covered = _scope(cohorts, ranks, is_answered, ranked_cohorts.max(initial=0) + 1)
        self.has_item[ranked[is_covered[ranked_cohorts]]], is_in = True, is_covered[cohorts]
        evenly_drawn = max(cut, ranks[is_in & (draws[:, 3] == 0)].min(initial=1))
        self.items, self.sample = items[is_in & is_answered & (ranks <= evenly_drawn)], items[is_in & (ranks <= cut)]
        is_gap = is_in & ~is_answered & (ranks < ranks[np.isin(items, self.items)].max(initial=0))
        self.gaps = items[is_gap]
        self.has_tag = (~np.isnan(answers.of(self.items))).sum(0) >= NEARLY_ALL * max(len(self.items), 1)
        self.y, self.sample_y = (np.where(self.has_tag, answers.of(own), np.nan) for own in (self.items, self.sample))

        n_outside, top_up = (
            int((is_free & ~self.has_item).sum()),
            np.count_nonzero(is_gap & is_free[items] & ~np.isin(items, out)),
        )
        if n_outside:
            wanted = min(cut, 1.05 * min(len(self.items), ENOUGH) / (len(items) + n_unranked))
            is_wanted = ~is_in & is_free[items] & (ranks <= wanted) & ~np.isin(items, out)
            top_up += np.count_nonzero(is_wanted) + math.ceil(wanted * n_unranked)
        self._counts = {
            "items_outside": n_outside,
            "unanswered": len(self.gaps),
            "removed": len(np.setdiff1d(self.items, everyones.items)),
            "top_up": int(top_up) + len(_late_questions(answers, set(out))),
        }
        self.n_free = int(is_free.sum())

    def scope(self, names: list[str]) -> dict[str, Any]:
        """As plain values, with what a person should know of it in words."""
        scope: dict[str, Any] = self._counts | {"tags_outside": np.array(names, object)[~self.has_tag].tolist()}
        sentences = {
            "items_outside": "It says nothing of {:,} of the items, which it could not have drawn.",
            "unanswered": "{:,} of its items were passed over, and under a promise their tags count as wrong.",
            "removed": "{:,} of its items have been removed, and still count.",
            "top_up": "An audit of {:,} more would complete it.",
        }
        limits = [sentence.format(scope[name]) for name, sentence in sentences.items() if scope[name]]
        if scope["tags_outside"]:
            limits.insert(0, f"It has too few answers on {listed(scope['tags_outside'])} to say anything of them.")
        return scope | {"limits": " ".join(limits)}


def _answers(store: Store) -> Answers:
    return Answers(
        store, store.column(f"SELECT position FROM items WHERE state != '' AND state = '{AUDIT}'"), with_removed=True
    )


def _late_questions(answers: Answers, out: set[int]) -> list[tuple[int, int]]:
    """Pairs of an item and the first tag that came after its answers."""
    tags, found = answers.tags, []
    for item, people, y in zip(answers.items.tolist(), answers.standing.values(), answers.said, strict=True):
        marks = next(iter(people.values())).verdicts.ljust(len(tags.stored), "-")
        late = [tag for tag in np.flatnonzero(np.isnan(y)).tolist() if marks[tags.positions[tag]] == "-"]
        found += [(item, late[0])] if late and item not in out and answers.states[item] == AUDIT else []
    return found


def _scope(cohorts: np.ndarray, ranks: np.ndarray, is_answered: np.ndarray, n_cohorts: int) -> tuple[float, np.ndarray]:
    """The rank up to which the sample counts, and which cohorts it covers. The arguments are sorted by rank."""

    def covered_up_to(is_counted: np.ndarray) -> tuple[float, np.ndarray, int]:
        surplus = np.append(0, (is_answered[is_counted] - NEARLY_ALL).cumsum())
        cut = float(np.append(0, ranks[is_counted])[surplus.argmax()])
        n_in, n_answered = (
            np.bincount(cohorts[own & (ranks <= cut)], minlength=n_cohorts) for own in (True, is_answered)
        )
        return cut, (is_covered := n_answered >= NEARLY_ALL * n_in), int(n_answered[is_covered].sum())

    main = covered_up_to(cohorts == np.bincount(cohorts[is_answered], minlength=1).argmax())
    every = covered_up_to(np.ones_like(is_answered))
    is_wider = not main[1].all() and every[1].all() and every[2] >= max(0.9 * min(main[2], ENOUGH), 1)
    cut, is_covered, _ = every if is_wider else main
    return cut, is_covered if cut else np.arange(n_cohorts) == np.bincount(cohorts[is_answered], minlength=1).argmax()
