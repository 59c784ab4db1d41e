"""A theme's description where nobody has written one. It lists words for the model, and is no definition of a tag."""

OPENING = "Has words like "
WORDLESS = "Items that are alike"


def described_by(words: list[str]) -> str:
    return OPENING + ", ".join(words) if words else WORDLESS


def is_word_list(description: str) -> bool:
    return description.startswith(OPENING) or description == WORDLESS
