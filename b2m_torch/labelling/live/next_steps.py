"""What to do next. An `action` is a mode of labelling, or download."""

import time
from pathlib import Path
from typing import Any

from b2m_torch.labelling.status import answer_counts
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.audits import USEFUL_AUDIT, Audit
from b2m_torch.labelling.store.database import transaction

FIRST_ANSWERS = 100  # before any figure is worth a look
REST = 20  # times as long as the last look took, so that looks cost a large project little of the server's time
SHORT_SECONDS = 0.02  # a look that is quicker needs no rest


class FirstStep:
    """`first_step` of a project as it changes, for the line on every screen."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._step: dict[str, str] | None = None
        self._change: object = None
        self._rests_until = 0.0

    def __call__(self) -> dict[str, str] | None:
        if time.monotonic() < self._rests_until:
            return self._step
        started = time.thread_time()
        with transaction(self._folder) as store:
            if (change := store.last_change()) == self._change:
                return self._step
            answers = Answers(store)
            audit = Audit(store, answers, store.handouts())
            figures = answer_counts(answers, store.n_items())
        figures["audit"] = {"scope": audit.scope(answers.tags.names)} if audit.n_answered else None
        self._step = first_step(figures)
        self._change = change
        self._rests_until = time.monotonic() + REST * max(time.thread_time() - started - SHORT_SECONDS, 0)
        return self._step


def first_step(figures: dict[str, Any]) -> dict[str, str] | None:
    """As far as it can be told with no model. `next_step` goes on from here, so the two never differ."""
    if figures["disputed"]:
        return {"action": "review", "why": f"People disagree on {figures['disputed']:,} of the items."}
    if figures["breaking_groups"]:
        return {
            "action": "review",
            "why": f"{figures['breaking_groups']:,} answers give no tag of a group, or several.",
        }
    if unsure := figures.get("audit") and figures["audit"]["scope"]["unsure"]:
        return {"action": "review", "why": f"A tag is marked unsure in {unsure:,} of the audit's items."}
    if (n_left := figures["pool"] - figures["labelled"] - figures["audited"]) <= 0:
        return {"action": "download", "why": "Every item has an answer."}
    if figures["labelled"] < FIRST_ANSWERS:
        return {"action": "informative", "why": f"The first {FIRST_ANSWERS} answers teach the model most."}
    if figures["audited"] < USEFUL_AUDIT:
        n_more = min(USEFUL_AUDIT - figures["audited"], n_left)
        return {
            "action": "audit",
            "why": f"With {n_more:,} more, picked at random, you get figures that you can sign off.",
        }
    if top_up := figures.get("audit") and figures["audit"]["scope"]["top_up"]:
        return {
            "action": "audit",
            "why": f"The audit does not speak for everything yet. Answer {top_up:,} more to complete it.",
        }
    return None


def next_step(figures: dict[str, Any]) -> dict[str, str]:
    if step := first_step(figures):
        return step
    verdict = figures["quality"] and figures["quality"]["more_labels_help"]
    if verdict == "yes":
        return {"action": "informative", "why": "More answers are likely to improve the model."}
    if verdict != "little":
        return {"action": "informative", "why": "More answers may still improve the model."}
    if figures["never_seen"]:
        tag = figures["never_seen"][0]
        return {"action": "hunt", "tag": tag, "why": f"More answers add little, but no item has {tag} yet."}
    return {"action": "download", "why": "More answers would add little, and the audit shows what you have."}
