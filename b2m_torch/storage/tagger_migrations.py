"""Migrations of a tagger's file. Each changes the file's content in place."""

from typing import Any


def tagger_2(content: dict[str, Any]) -> None:
    """Parents and former names were part of the layout, and the thresholds were the model's alone."""
    layout, names = content["layout"], list(content["tags"])
    parents = {names[tag]: names[parent] for tag, parent in layout.get("parents", {}).items()}
    content["scheme"] = {"descriptions": content["tags"], "parents": parents, "aliases": layout.get("aliases", {})}
    thresholds = dict(zip(("f1", "micro_f1", "macro_f1"), content["model"]["state"]["f1_thresholds"], strict=True))
    content["decider"] = {"thresholds": thresholds, "one_tag_each": False, "promise": None}


def tagger_3(content: dict[str, Any]) -> None:
    """The model, a student and a tuned network become one predictor. A guess column was one of the model's hints."""
    import torch  # which a project's teach does without

    no_keys = torch.empty(0, dtype=torch.int64)
    no_items = [no_keys, torch.empty(0, len(content["scheme"]["descriptions"]))]
    model, tuned = content.pop("model"), content.pop("tuned", None)
    is_taught = model["name"] == "taught"
    content["predictor"] = {
        "model": None if is_taught else model,
        "student": _student(model) | {"held_out": no_items} if is_taught else None,
        "held_out": None,
        "passages": None,
        "teachers": {},  # the file does not say whose its trust was
        "tuned": tuned and {"outputs": tuned["outputs"], "weights": tuned["weights"], "seen": no_keys},
    }
    content["network"] = tuned and tuned["network"]
    content["statistics"]["guesses are a feature"] = "guess" in content["statistics"].get("hint names", ())
    content.setdefault("originals", no_items)
    content.setdefault("matrix_columns", None)
    content.setdefault("count_model", None)


def _student(taught: dict[str, Any]) -> dict[str, Any]:
    """From one model whose state had the student's, that of the answers alone, and the trust."""

    def state_of(part: str) -> dict[str, Any]:
        return {key.removeprefix(part): value for key, value in taught["state"].items() if key.startswith(part)}

    about = taught["options"] | {"columns": taught["columns"], "metadata": {}}
    has_answers = taught["state"]["alone.labels"].numel() > 0
    return {
        "model": about | {"state": state_of("student.")},
        "alone": about | {"state": state_of("alone.")} if has_answers else None,
        "soundness": state_of("trust."),
        "rates": taught["state"]["rates"],
    }
