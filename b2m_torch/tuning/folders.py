"""A network as a folder that plain transformers runs, with its model card."""

import json
import shutil
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import logit

from b2m_torch._utils.markdown import escaped
from b2m_torch.data.groups import Groups
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError
from b2m_torch.features.pretrained import quietly
from b2m_torch.tuning.network import Network, head_layers
from b2m_torch.tuning.portable import save_model, save_tokenizer
from b2m_torch.tuning.windows import RECIPE

MARK = "Made with b2m_torch."
USAGE = """```python
from transformers import pipeline

tag = pipeline("text-classification", "FOLDER", top_k=None, truncation=True)


{recipe}


scores = scores_of("A text of any length")
print({decision})
```"""
SERVING = """### With text-embeddings-inference

{rule}

```sh
curl localhost:8080/predict -H 'Content-Type: application/json' \\
  -d '{request}'
```"""


def fold_in(network: Network, thresholds: np.ndarray, groups: Groups) -> None:
    """Move each label's threshold, (L,), to 0.5. A group's labels stay as they are, since the highest one applies."""
    shift = logit(thresholds.astype(float).clip(1e-6, 1 - 1e-9))
    shift[[label for group in groups for label in group]] = 0
    bias = head_layers(network.module)[-1].bias
    bias.data -= torch.from_numpy(shift).to(bias)


def decisions(network: Network, scores: np.ndarray) -> np.ndarray:
    """As the card tells its reader to make them."""
    return np.eye(network.n_labels, dtype=bool)[scores.argmax(1)] if network.is_one_group else scores > 0.5


def check_is_free(folder: Path) -> None:
    """An earlier export may be replaced, if nothing has been put beside it."""
    if folder.exists() and not (folder.is_dir() and (not any(folder.iterdir()) or _is_ours(folder))):
        raise InputError(f"{folder} is there already, and is no earlier export. Choose another name.")


def write(network: Network, scheme: Scheme, counts: dict[str, int], audit: dict[str, Any] | None, folder: Path) -> None:
    """Whole or not at all."""
    folder, config = folder.resolve(), network.module.config
    config.id2label, config.label2id = dict(enumerate(scheme.names)), {name: n for n, name in enumerate(scheme.names)}
    draft, aside = (folder.with_name(f".{uuid.uuid4().hex}") for _ in range(2))
    try:
        with quietly():
            save_model(network.module, draft)
            save_tokenizer(network.encoder.loaded.tokenizer, network.n_tokens, draft)
        (draft / "README.md").write_text(_card(network, scheme, counts, audit), encoding="utf-8")
        check_is_free(folder)
        if folder.exists():
            folder.rename(aside)
        draft.rename(folder)
        shutil.rmtree(aside, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_ours(folder: Path) -> bool:
    model = ("README.md", "config.json", "model.safetensors", "sentence_bert_config.json")
    tokenizer = ("tokenizer", "special_tokens", "vocab", "sentencepiece")
    card = folder / "README.md"
    return (
        card.is_file()
        and MARK.encode() in card.read_bytes()
        and all(file.name.startswith(model + tokenizer) for file in folder.iterdir())
    )


def _card(network: Network, scheme: Scheme, counts: dict[str, int], audit: dict[str, Any] | None) -> str:
    base = Path(network.encoder.name).name if Path(network.encoder.name).is_absolute() else network.encoder.name
    if network.is_one_group:
        rule, code = "Exactly one tag applies: that with the highest score.", "max(scores, key=scores.get)"
    else:
        rule = "A tag applies if its score is above 0.5. Its threshold is folded in, so a score is no probability."
        code = "[label for label, score in scores.items() if score > 0.5]"
    rules = [f"- Exactly one of {escaped(', '.join(tags))} applies." for tags in scheme.groups.values()]
    rules += [f"- {escaped(tag)} implies {escaped(parent)}." for tag, parent in scheme.parents.items()]
    about = (
        "It is {base}, fine-tuned on {answers:,} answers by people, {guesses:,} guesses by a model, {examples:,} "
        "made-up examples, and another model's probabilities for other texts. It reads {n} tokens at a time, and "
        "no other column. Like any trained network, it may give away something of the texts that it has learned from."
    )
    parts = [
        "---\nlibrary_name: transformers\npipeline_tag: text-classification\n---",
        f"# A tagger of {len(scheme.names)} tags",
        f"{about.format(base=escaped(base), n=network.n_tokens, **counts)} {MARK}",
        f"## Use\n\n{rule}\n\n{USAGE.format(recipe=RECIPE, decision=code)}",
        *(["It does not enforce these rules:\n\n" + "\n".join(rules)] if rules and not network.is_one_group else []),
        _long_texts(network, counts, audit),
        _serving(network),
        f"## Quality\n\n{_quality(audit)}",
        "## Tags\n\n"
        + "\n".join(f"- **{escaped(tag)}** {escaped(text)}".strip() for tag, text in scheme.descriptions.items()),
    ]
    return "\n\n".join(parts) + "\n"


def longer_texts(network: Network, counts: dict[str, int]) -> str:
    """How many of the project's `texts` are `longer` than the window, in words."""
    longer = "{longer:,} of the project's {texts:,} texts".format(**counts)
    return f"The classifier's window is {network.n_tokens} tokens, which is too short for {longer}."


def openings_only(audit: dict[str, Any] | None) -> str:
    """What it costs to call the pipeline directly, in words."""
    words = "A bare pipeline or a server reads only their openings"
    f1 = audit and audit["f1_of_openings"]
    return f"{words}, and then its micro F1 on the audit is {f1['value']:.3f}." if f1 else f"{words}."


def _long_texts(network: Network, counts: dict[str, int], audit: dict[str, Any] | None) -> str:
    advice = "The code above reads every window of a text, and takes each tag's highest score."
    return f"### Long texts\n\n{longer_texts(network, counts)} {openings_only(audit)} {advice}"


def _serving(network: Network) -> str:
    request = {"inputs": "A text", "truncate": True}
    if network.is_one_group:
        rule = "The tag with the highest score applies there too."
    else:
        request["raw_scores"] = True
        rule = (
            "That server applies a softmax across the tags, whatever `problem_type` says, which is wrong for this "
            "model. Ask for `raw_scores`: a tag applies if its raw score is above 0."
        )
    return SERVING.format(rule=rule, request=json.dumps(request))


def _quality(audit: dict[str, Any] | None) -> str:
    if audit is None:
        return "Not measured: the project had no audit."

    def row(name: str, own: dict[str, Any]) -> str:
        figures = (own[key] for key in ("precision", "recall", "f1"))
        cells = (
            "{value:.3f} ({low:.3f} to {high:.3f})".format(**own) if own else "too few examples" for own in figures
        )
        return f"| {' | '.join([escaped(name), str(own['examples']), *cells])} |"

    about = (
        f"This very model, used as above, on an audit of {audit['items']:,} random items that people tagged with no "
        f"suggestions. It has not learned from them. Ranges are 95% intervals. {escaped(audit['scope']['limits'])}"
    )
    rows = [row("All tags", audit["overall"]), *(row(*tag) for tag in audit["tags"].items())]
    return "\n".join(
        [about.strip(), "", "| Tag | Examples | Precision | Recall | F1 |", "|---|--:|---|---|---|", *rows]
    )
