"""Signatures, disclaimers and automatic replies. A piece is a sentence or a line, and a block is a run of pieces."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from b2m_torch._utils.progress import carry_on
from b2m_torch.data.sentences import Span
from b2m_torch.features.words import UNSPACED, plain

FEWEST_TEXTS = 5
SMALLEST_SHARE = 0.02  # of the texts: about that of the smallest theme
FEWEST_WORDS = 15  # of a block. People do not write so many alike by chance.
LONGEST_FOOTER = 200  # words
MOSTLY = 0.8

PIECE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+")
SIGN_OFF = re.compile(
    r"((with )?(kind|best|warm|kindest) )?regards|best wishes|(yours )?(sincerely|faithfully)"
    r"|(mit )?(freundlichen?|viele|beste) grü(ß|ss)en?|(bien )?cordialement|atentamente|saludos cordiales"
    r"|atenciosamente|(cordiali|distinti) saluti|met vriendelijke groet(en)?"
    r"|(sent from my|envoyé de mon|enviado desde mi) \w+( \w+)?|von meinem \w+ gesendet|get outlook for \w+"
)
AUTOMATIC = re.compile(r"automat(ic|ed) (reply|response|message)|auto ?reply|out of (the )?office")


class Piece(NamedTuple):
    span: Span
    wording: str  # its words, with all numbers alike
    n_words: int


def boilerplate_spans(texts: Sequence[str], *, only_at_the_ends: bool = False) -> list[list[Span]]:
    """Where each text has any, in order.

    Long texts such as contracts share whole clauses that are themes, so theirs is looked for `only_at_the_ends`.
    """
    pieces = list(map(_pieces, texts))
    fewest = max(FEWEST_TEXTS, SMALLEST_SHARE * len(texts))
    uses = Counter(chain.from_iterable({piece.wording for piece in own} for own in pieces))
    common = {wording for wording, n in uses.items() if n >= fewest}
    pair_uses = Counter(chain.from_iterable(_pairs(own, common) for own in pieces))
    links = {pair for pair, n in pair_uses.items() if n >= MOSTLY * max(uses[own] for own in pair)}
    signed = Counter(chain.from_iterable(map(_from_sign_off, pieces)))
    signatures = {wording for wording in common if signed[wording] >= MOSTLY * uses[wording]}

    found = []
    for own in pieces:
        blocks = [block for block in _blocks(own, common, links) if _n_words(block) >= FEWEST_WORDS]
        if only_at_the_ends:
            blocks = [block for block in blocks if block[0] == own[0] or block[-1] == own[-1]]
            blocks = [block for block in blocks if _n_words(block) <= LONGEST_FOOTER]
        chosen = {*chain.from_iterable(blocks), *(piece for piece in own if piece.wording in signatures)}
        if blocks and not only_at_the_ends:  # the sentence of an automatic reply that has a name or a day in it
            chosen |= {piece for piece in own if AUTOMATIC.search(piece.wording)}
        found.append(sorted(piece.span for piece in chosen))

    n_emptied = sum(0 < len(spans) == len(own) for spans, own in zip(found, pieces, strict=True))
    if n_emptied > sum(map(bool, pieces)) / 2:  # fixed wordings are what this collection is about
        return [[] for _ in texts]
    return found


def words_of(piece: str) -> list[str]:
    """With all numbers alike."""
    return WORD.findall(re.sub(r"\d+", "0", plain(piece)))


def _pieces(text: str) -> list[Piece]:
    carry_on()
    found = []
    for match in PIECE.finditer(text):
        if words := words_of(match[0]):
            found.append(Piece(match.span(), " ".join(words), len(words)))
    return found


def _pairs(pieces: list[Piece], common: set[str]) -> set[tuple[str, str]]:
    return {pair for pair in pairwise(piece.wording for piece in pieces) if common.issuperset(pair)}


def _from_sign_off(pieces: list[Piece]) -> set[str]:
    """The wordings from the first sign-off on."""
    first = next((place for place, piece in enumerate(pieces) if SIGN_OFF.fullmatch(piece.wording)), len(pieces))
    return {piece.wording for piece in pieces[first:]}


def _blocks(pieces: list[Piece], common: set[str], links: set[tuple[str, str]]) -> Iterator[list[Piece]]:
    """Runs of common pieces, which seldom come apart. So a common answer does not join the footer after it."""
    block: list[Piece] = []
    for piece in pieces:
        if block and (block[-1].wording, piece.wording) not in links:
            yield block
            block = []
        if piece.wording in common:
            block.append(piece)
    if block:
        yield block


def _n_words(block: list[Piece]) -> int:
    return sum(piece.n_words for piece in block)
