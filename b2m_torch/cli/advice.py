"""Commands share their readers, but not all of their flags. Each gives only the advice that it can take."""

import re
from collections.abc import Collection

FLAG = re.compile(r"(?<![^\s(])--[a-z][a-z-]*")
QUOTED = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")""")  # a user's own text


def usable_advice(message: str, flags: Collection[str]) -> str:
    """The message without the sentences and alternatives that name other flags. The first sentence has the cause."""

    def is_usable(advice: str) -> bool:
        names_its_command = "b2m " in advice
        return names_its_command or all(flag in flags for flag in FLAG.findall(advice))

    # Sentences are found in a copy in which quoted text is blanked, and cut from the message at the same places.
    blanked = QUOTED.sub(lambda quoted: "_" * len(quoted[0]), message)
    kept = ""
    for sentence in re.finditer(r"(?s).+?(?:[.?](?= [A-Z])|$)", blanked):
        start, end = sentence.span()
        first, *alternatives = sentence[0].split(", or ")
        if is_usable(sentence[0]):
            kept += message[start:end]
        elif alternatives and is_usable(first):
            kept += message[start : start + len(first)] + "."
        elif not kept:
            kept = message[start:end]
    return kept
