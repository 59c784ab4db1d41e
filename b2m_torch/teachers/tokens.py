"""How many tokens a text has, in any script, with no tokenizer at hand."""

SMALLEST_CONTEXT = 500
FULL_CONTEXTS, NEAR = [2**power for power in range(11, 21)], 4  # tokens


def estimated_tokens(text: str) -> float:
    n_latin, n_alphabetic, n_dense = _counts(text)
    return n_latin / 3.5 + n_alphabetic / 2 + n_dense


def is_cut(prompt: str, n_read: int) -> bool:
    """Whether a server that says it read so many tokens has dropped some in silence, as Ollama does.

    That is so if no tokenizer could need as few. Or it has read just what a context or half of one holds, which are
    powers of two, of a prompt that should be longer.
    """
    if n_read < SMALLEST_CONTEXT:
        return False
    text = " ".join(prompt.split())
    n_latin, n_alphabetic, n_dense = _counts(text)
    fewest = n_latin / 6 + n_alphabetic / 5 + n_dense / 3
    is_full = any(abs(n_read - size) <= NEAR for size in FULL_CONTEXTS)
    return n_read < fewest or (is_full and estimated_tokens(text) > 1.2 * n_read)


def _counts(text: str) -> tuple[int, int, int]:
    """Characters by their length in UTF-8: ASCII; Cyrillic, Greek and Arabic; and the scripts of Asia."""
    n_latin = len(text.encode("ascii", "ignore"))
    n_dense = 0 if text.isascii() else sum(character >= "\u0800" for character in text)
    return n_latin, len(text) - n_latin - n_dense, n_dense
