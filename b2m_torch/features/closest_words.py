"""Each tag's largest cosine with any one word of a text. A text's own vector blurs a word that tells."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from b2m_torch.features.encoders import Encoder
from b2m_torch.features.name_hints import unit_rows
from b2m_torch.features.parts import encoded_parts
from b2m_torch.features.words import PHRASE, Bag

WORDS_WITHIN = 2000  # characters of a text
MOST_KEPT_COSINES = 2**20


def single_words(texts: list[str]) -> Bag:
    return Bag.of((text[:WORDS_WITHIN] for text in texts), PHRASE)


def closest_words(encoder: Encoder, texts: list[str], statistics: dict[str, Any], cache: Path | None) -> np.ndarray:
    """(M, L). The first call leaves its commonest words' cosines in `statistics`, so later calls encode few words."""
    bag, tags = single_words(texts), statistics["tag vectors"]
    if not bag.words:
        return np.zeros((len(texts), len(tags)), np.float32)
    keys, cosines = _digests(bag.words), np.empty((len(bag.words), len(tags)), np.float32)
    is_new = np.ones(len(keys), bool)
    if len(known := statistics.get("word digests", ())):
        places = known.searchsorted(keys).clip(max=len(known) - 1)
        cosines, is_new = statistics["word cosines"][places], known[places] != keys

    new = np.flatnonzero(is_new)
    for vectors in encoded_parts(encoder, [bag.words[word] for word in new], cache, "words"):
        centre = statistics.setdefault("word centre", vectors.mean(0) if len(vectors) > 20 else 0 * vectors[0])
        cosines[new[: len(vectors)]], new = unit_rows(vectors - centre) @ tags.T, new[len(vectors) :]

    if "word digests" not in statistics:
        kept = np.argsort(-bag.counts.getnnz(0), kind="stable")[: MOST_KEPT_COSINES // len(tags)]
        kept = kept[keys[kept].argsort()]
        statistics["word digests"], statistics["word cosines"] = keys[kept], cosines[kept]
    words, starts = (torch.from_numpy(part).long() for part in (bag.counts.indices, bag.counts.indptr[:-1]))
    return embedding_bag(words, torch.from_numpy(cosines), starts, mode="max").numpy()


def _digests(words: list[str]) -> np.ndarray:
    """A saved tagger holds no word."""
    return np.frombuffer(b"".join(hashlib.blake2s(word.encode(), digest_size=8).digest() for word in words), "<i8")
