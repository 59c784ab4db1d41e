"""Migrations of a model's `state_dict`, for `load` and `load_state_dict` alike.

A step states the old release's constants itself, so that it stays right whatever the default becomes.
"""

import json
from collections.abc import Callable

import torch
from torch import Tensor

from b2m_torch.errors import InputError

State = dict[str, Tensor]


def upgrade_state(state: State, prefix: str = "") -> None:
    """In place, for the model whose keys start with `prefix`."""
    version = int(state.get(f"{prefix}state_version", 1))
    if version > STATE_VERSION:
        raise InputError(f"This state has version {version}, which is newer than this release. Upgrade b2m_torch.")
    if version == STATE_VERSION or f"{prefix}labels" not in state:
        return
    own = {key.removeprefix(prefix): state.pop(key) for key in list(state) if key.startswith(prefix)}
    for step in STEPS[version - 1 :]:
        step(own)
    own["state_version"] = torch.tensor(STATE_VERSION)
    state.update({prefix + key: value for key, value in own.items()})


def _version_2(state: State) -> None:
    for rows in ("rows", "span.rows"):  # dense rows were stored in the three parts of sparse ones
        if f"{rows}.indices" in state and state[f"{rows}.indices"].ndim == 1:
            state[rows] = state.pop(f"{rows}.values")
            del state[f"{rows}.indices"], state[f"{rows}.shape"]
    if "gate.solver.offset" not in state:
        return
    _rename(state, "embedding.space.", "kernel.embeddings.0.principal_axes.")
    _rename(state, "embedding.share", "kernel.embeddings.0.principal_axes.share")
    _rename(state, "embedding.", "kernel.embeddings.0.")
    _rename(state, "gate.kernel.", "kernel.function.")
    _rename(state, "gate.rows", "kernel.anchor_rows")
    _rename(state, "gate.others", "kernel.anchor_others")
    _rename(state, "draws", "weighting.draws")
    if (sharpness := state.pop("sharpness")).numel():
        state["weighting.sharpness"] = sharpness
    state["kernel.embeddings.0.principal_axes.block_sizes"] = torch.tensor([16, 32, 64, 128])
    phi = state["mixture.responsibilities"]
    n_mixtures = round(float(phi[0].sum())) if len(phi) else 1  # a row's φ sums to 1 in each mixture
    state["mixture.mixture_weights"] = phi.new_full((n_mixtures,), 1 / n_mixtures)
    layout = json.dumps({"": [int(state["n_features"].sum()), None]})
    state["kernel.layout_text"], state["kernel.block_weights"] = torch.tensor(list(layout.encode())), phi.new_ones(1)
    if "label_wise.share" in state:
        _separate_label_head(state)


def _separate_label_head(state: State) -> None:
    """Version 1 kept the labels' outputs f in the gate, after the mixtures', and added
    share · (f + (f − offset) coupling) to each logit. The coupling is linear, so it folds into f's coefficients.
    """
    share, offset, coupling, mean_effect = (
        state.pop(f"label_wise.{name}") for name in ("share", "offset", "coupling", "mean_effect")
    )
    n_components = len(state["mixture.a"])
    own = state["gate.solver.coefficients"][..., n_components:]
    per_output = [
        "offset",
        "scale",
        "mean",
        "variance",
        "coefficients",
        "weight_mean",
        "weight_variance",
        "precision",
        "log_det",
    ]
    for key in {*(f"gate.solver.{name}" for name in per_output), "likelihood.expansion_point"} & state.keys():
        state[key] = state[key][..., :n_components]
    _rename(state, "label_wise.", "head.")
    share, zero, no_hints = share.sum(), share.new_zeros(()), offset.new_empty(len(offset), 0)
    state["head.blend_weights"] = torch.stack([zero, share, 1 - share, zero + 1, zero])
    state["head.coefficients"], state["head.offsets"] = own + own @ coupling, offset
    state["head.hint_weights"] = state["head.hint_scale.centre"] = no_hints
    for unused in ("prior_means", "hint_scale.scale", "hint_scale.prior", "hint_scale.level"):
        state[f"head.{unused}"] = offset[:0]
    state["head.intercepts"] = share * offset - (mean_effect if len(mean_effect) else 0)
    state["head.independent_weight"] = share.new_tensor(0.1)


def _version_3(state: State) -> None:
    state["group_members"] = torch.empty(0, dtype=torch.int64)
    for name in ("coefficients", "weights", "intercepts") if "head.intercepts" in state else ():
        state[f"head.group_blend.{name}"] = state["labels"].new_empty(0)


def _version_4(state: State) -> None:
    """A GP-B²M keeps all that belongs to a stream under `stream`. A state from before streams gets an empty one."""
    if "gate.solver.offset" not in state:
        return
    for name in ("n_pool", "capacity", "n_offered", "n_unsampled", "unsampled_examples", "n_reviewed", "is_renewed"):
        state[f"stream.{name}"] = torch.empty(0, dtype=torch.int64)
    for name in ("earlier", "window", "n_in_window", "is_sorted"):
        state[f"stream.order.{name}"] = torch.empty(0, dtype=torch.int64)
    if "n_given" in state:
        for name in ("n_given", "held.", "steps."):
            _rename(state, name, f"stream.{name}")
        return
    integers = ["n_given", "steps.n_rows", "steps.counts"]
    integers += [f"held.{name}" for name in ("values", "columns", "ends", "hints", "hint_prior")]
    floats = ["held.labels", "steps.rotation", "steps.centre", "steps.curvature", "steps.recent"]
    floats += [f"steps.{part}.{name}" for part in ("gate", "own") for name in ("mean", "evidence", "scale")]
    for name in integers:
        state[f"stream.{name}"] = torch.empty(0, dtype=torch.int64)
    for name in floats:
        state[f"stream.{name}"] = state["labels"].new_empty(0)


def _rename(state: State, old: str, new: str) -> None:
    for key in [key for key in state if key.startswith(old)]:
        state[new + key.removeprefix(old)] = state.pop(key)


STEPS: list[Callable[[State], None]] = [_version_2, _version_3, _version_4]
STATE_VERSION = 1 + len(STEPS)
