"""Saving a classifier so that transformers 4 and 5 and text-embeddings-inference all read it alike."""

import copy
import json
from pathlib import Path
from typing import Any


def save_model(module: Any, folder: Path) -> None:
    module.save_pretrained(folder)
    file = folder / "config.json"
    config = json.loads(file.read_text(encoding="utf-8"))
    _write_json(file, config | _older_rope_settings(config))


def save_tokenizer(tokenizer: Any, n_tokens: int, folder: Path) -> None:
    """As a plain tokenizer.json where there is one, under the class that runs it as it is.

    Version 4 lacks some of version 5's classes and settings, and a model's own class may rebuild its steps differently.
    """
    tokenizer = copy.deepcopy(tokenizer)
    if tokenizer.is_fast:
        backend = tokenizer.backend_tokenizer
        backend.no_truncation()  # the last call has left its own settings
        backend.no_padding()
        backend.save(str(folder / "tokenizer.json"))
        settings = {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_max_length": n_tokens,
            "model_input_names": ["input_ids", "attention_mask"],  # as in training; some models refuse token types
            "add_prefix_space": getattr(backend.pre_tokenizer, "add_prefix_space", False),  # or version 4 resets it
            "padding_side": tokenizer.padding_side,
            "truncation_side": tokenizer.truncation_side,
        }
        _write_json(folder / "tokenizer_config.json", settings | tokenizer.special_tokens_map)
    else:
        tokenizer.model_max_length = n_tokens
        tokenizer.save_pretrained(folder)
    # text-embeddings-inference takes the limit from here, and would else read further than the network has learned to.
    _write_json(folder / "sentence_bert_config.json", {"max_seq_length": n_tokens})


def _older_rope_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Version 4 ignores `rope_parameters`, and would take its defaults in silence."""
    rope = config.get("rope_parameters") or {}
    if "rope_theta" in rope:
        return {"rope_theta": rope["rope_theta"]}
    if config["model_type"] == "modernbert":
        return {
            "global_rope_theta": rope["full_attention"]["rope_theta"],
            "local_rope_theta": rope["sliding_attention"]["rope_theta"],
        }
    return {}


def _write_json(file: Path, content: dict[str, Any]) -> None:
    file.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
