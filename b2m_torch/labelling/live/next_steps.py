"""What to do next. An `action` is a mode of labelling, or download."""

from typing import Any

from b2m_torch.labelling.store.audits import USEFUL_AUDIT

FIRST_ANSWERS = 100  # before any figure is worth a look


def first_step(n_items: int, n_labelled: int, n_audited: int) -> dict[str, str] | None:
    """As far as the counts alone tell."""
    if (n_left := n_items - n_labelled - n_audited) <= 0:
        return {"action": "download", "why": "Every item has an answer."}
    if n_labelled < FIRST_ANSWERS:
        return {"action": "informative", "why": f"The first {FIRST_ANSWERS} answers teach the model most."}
    if n_audited < USEFUL_AUDIT:
        n_more = min(USEFUL_AUDIT - n_audited, n_left)
        return {
            "action": "audit",
            "why": f"With {n_more:,} more, picked at random, you get figures that you can sign off.",
        }
    return None


def next_step(figures: dict[str, Any]) -> dict[str, str]:
    verdict = figures["quality"] and figures["quality"]["more_labels_help"]
    if figures["disputed"]:
        return {"action": "review", "why": f"People disagree on {figures['disputed']:,} of the items."}
    if figures["breaking_groups"]:
        return {
            "action": "review",
            "why": f"{figures['breaking_groups']:,} answers give no tag of a group, or several.",
        }
    if unsure := figures.get("audit") and figures["audit"]["scope"]["unsure"]:
        return {"action": "review", "why": f"A tag is marked unsure in {unsure:,} of the audit's items."}
    if step := first_step(figures["pool"], figures["labelled"], figures["audited"]):
        return step
    if top_up := figures.get("audit") and figures["audit"]["scope"]["top_up"]:
        return {
            "action": "audit",
            "why": f"The audit does not speak for everything yet. Answer {top_up:,} more to complete it.",
        }
    if verdict != "little":
        return {"action": "informative", "why": "More answers are likely to improve the model."}
    if figures["never_seen"]:
        tag = figures["never_seen"][0]
        return {"action": "hunt", "tag": tag, "why": f"More answers add little, but no item has {tag} yet."}
    return {"action": "download", "why": "More answers would add little, and the audit shows what you have."}
