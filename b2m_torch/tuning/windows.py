"""A network has a fixed window. It reads a longer text in several, and learns from those that bear on its tags."""

from collections.abc import Callable

import numpy as np

OVERLAP = 100  # characters by which each half reaches into the other, so that a sentence is whole in one of them

# The same as `window_spans` and `Network.items`, for an exported classifier's card.
RECIPE = f"""def windows(text):
    if len(tag.tokenizer(text, verbose=False)["input_ids"]) <= tag.tokenizer.model_max_length:
        return [text]
    middle, overlap = len(text) // 2, min(len(text) // 8, {OVERLAP})
    return windows(text[: middle + overlap]) + windows(text[middle - overlap :])


def scores_of(text):
    best = {{}}
    for scores in tag(windows(text)):
        for own in scores:
            best[own["label"]] = max(own["score"], best.get(own["label"], 0))
    return best"""


def window_spans(text: str, fits: Callable[[str], bool], start: int = 0) -> list[tuple[int, int]]:
    """The start and the end of each window. A text that does not fit is halved, and so are its halves."""
    if len(text) < 2 or fits(text):
        return [(start, start + len(text))]
    middle = len(text) // 2
    overlap = min(len(text) // 8, OVERLAP)
    first = window_spans(text[: middle + overlap], fits, start)
    return first + window_spans(text[middle - overlap :], fits, start + middle - overlap)


def scores_of_windows(windows: np.ndarray, passages: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(W, L), for spans (W, 2) and (S, 2): the best of the passages' scores (S, L) whose middles are in each window."""
    bounds = np.searchsorted(passages.mean(1), windows)
    return np.array([scores[first:last].max(0, initial=0) for first, last in bounds])


def window_targets(targets: np.ndarray, scores: np.ndarray, *, is_one_group: bool) -> np.ndarray:
    """(W, L), from a text's targets (L,) and its windows' scores (W, L).

    A tag's best window gets the text's target, and the others less, so their maximum is that target. Under a softmax,
    what a window lacks is spread evenly.
    """
    scores = scores.clip(min=1e-9)
    shared = targets * scores / scores.max(0)
    return shared + (1 - shared.sum(1, keepdims=True)) / len(targets) if is_one_group else shared


def chosen_windows(targets: np.ndarray, scores: np.ndarray, n: int, generator: np.random.Generator) -> np.ndarray:
    """Up to n: those that are best for most of the text's tags, and a quarter or more at random."""
    held = np.bincount(scores.argmax(0), targets * (targets > 0.5), len(scores))
    best = np.argsort(-held, kind="stable")[: min(np.count_nonzero(held), 3 * n // 4)]
    others = generator.permutation(np.setdiff1d(np.arange(len(scores)), best))
    return np.concatenate([best, others])[:n]
