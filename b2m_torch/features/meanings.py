"""What texts mean, as a whole and word by word. A text's own vector blurs a word that tells."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from b2m_torch.features.encoders import Encoder
from b2m_torch.features.name_hints import unit_rows
from b2m_torch.features.parts import encoded_groups
from b2m_torch.features.words import PHRASE, Bag

WORDS_WITHIN = 2000  # characters of a text
N_KEPT = 8000  # of the pool's words, the commonest first
N_COMMON = 2000
N_RELATED = 7  # for each word, among the common ones
RELATED_WIDTH = 2**16  # mostly unused, so that the block is taken for counts, however few or long the texts
WORDS_AT_ONCE = 2048


class Meanings(NamedTuple):
    whole: np.ndarray  # the texts' own vectors, (M, E)
    closest: np.ndarray  # each tag's largest cosine with any word of a text, (M, L)
    related: sparse.csr_matrix  # how much a text has of each common word or its like, (M, RELATED_WIDTH)


def single_words(texts: list[str]) -> Bag:
    return Bag.of((text[:WORDS_WITHIN] for text in texts), PHRASE)


def meanings(encoder: Encoder, texts: list[str], statistics: dict[str, Any], cache: Path | None) -> Meanings:
    """The first call leaves its commonest words' vectors in `statistics`, so later calls encode few words."""
    bag, tags = single_words(texts), torch.from_numpy(statistics["tag vectors"])
    digests, kept = _digests(bag.words), statistics.get("word vectors", np.empty((0, tags.shape[1]), np.float16))
    places = pd.Index(statistics.get("word digests", [])).get_indexer(digests)
    new, vectors = np.flatnonzero(places < 0), np.empty((len(places), tags.shape[1]), np.float16)  # (V, E)
    vectors[places >= 0] = kept[places[places >= 0]]

    whole, of_words = encoded_groups(encoder, {"texts": texts, "words": [bag.words[word] for word in new]}, cache)
    whole_vectors = np.concatenate(list(whole))
    for part in of_words:
        centre = statistics.setdefault("word centre", part.mean(0) if len(part) > 20 else 0 * part[0])
        vectors[new[: len(part)]], new = unit_rows(part - centre), new[len(part) :]
    if "word digests" not in statistics:
        commonest = np.argsort(-bag.counts.getnnz(0), kind="stable")[:N_KEPT]
        statistics["word digests"], statistics["word vectors"] = digests[commonest], vectors[commonest]
        statistics.setdefault("word centre", 0 * whole_vectors[0])  # for a pool with no word

    parts = torch.from_numpy(vectors).split(WORDS_AT_ONCE)
    common = torch.from_numpy(statistics["word vectors"][:N_COMMON]).float()
    related = bag.counts @ sparse.vstack([_related(part.float() @ common.T) for part in parts], "csr")
    closest = _largest_in_each_text(bag, torch.cat([part.float() @ tags.T for part in parts]))
    return Meanings(whole_vectors, closest, related.sorted_indices())


def _largest_in_each_text(bag: Bag, scores: Tensor) -> np.ndarray:
    """From the words' scores (V, L) to (M, L). A text with no word gets 0."""
    words, starts = (torch.from_numpy(part).long() for part in (bag.counts.indices, bag.counts.indptr[:-1]))
    return embedding_bag(words, scores, starts, mode="max").numpy()


def _related(cosines: Tensor) -> sparse.csr_matrix:
    """Of each word's cosines with the common words, only the largest few."""
    largest, columns = cosines.topk(min(N_RELATED, cosines.shape[1]))
    rows, ranks = (largest > 0).nonzero(as_tuple=True)
    cells = largest[rows, ranks].numpy(), (rows.numpy(), columns[rows, ranks].numpy())
    return sparse.csr_matrix(cells, (len(cosines), RELATED_WIDTH))


def _digests(words: list[str]) -> np.ndarray:
    """A saved tagger holds no word."""
    return np.frombuffer(b"".join(hashlib.blake2s(word.encode(), digest_size=8).digest() for word in words), "<i8")
