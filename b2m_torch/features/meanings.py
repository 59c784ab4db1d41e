"""What texts mean, as a whole and word by word. A text's own vector blurs a word that tells."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from b2m_torch._utils.progress import carry_on
from b2m_torch.features.encoders import Encoder
from b2m_torch.features.name_hints import unit_rows
from b2m_torch.features.vector_cache import digests, encoded
from b2m_torch.features.words import PHRASE, Bag

WORDS_WITHIN = 2000  # characters of a text
N_KEPT = 8000  # of the pool's words, the commonest first
N_COMMON = 2000
N_CENTRED = 1024  # the pool's first words, whose mean is taken off each word's vector
N_RELATED = 7  # for each word, among the common ones
RELATED_WIDTH = 2**16  # mostly unused, so that the block is taken for counts, however few or long the texts
WORDS_AT_ONCE = 2048


class Meanings(NamedTuple):
    whole: np.ndarray  # the texts' own vectors, (M, E)
    closest: np.ndarray  # each tag's largest cosine with any word of a text, (M, L)
    related: sparse.csr_matrix  # how much a text has of each common word or its like, (M, RELATED_WIDTH)


def single_words(texts: list[str]) -> Bag:
    return Bag.of((text[:WORDS_WITHIN] for text in texts), PHRASE)


def meanings(
    encoder: Encoder,
    texts: list[str],
    statistics: dict[str, Any],
    cache: Path | None,
    known: dict[int, np.ndarray] | None = None,
) -> Meanings:
    """The first call leaves its commonest words' vectors in `statistics`, so later calls encode few words.

    `known` has the vectors of some of the texts, by their positions.
    """
    known = known or {}
    bag, tags = single_words(texts), torch.from_numpy(statistics["tag vectors"])
    keys, kept = digests(bag.words), statistics.get("word vectors", np.empty((0, tags.shape[1]), np.float16))
    carry_on()
    places = pd.Index(statistics.get("word digests", [])).get_indexer(keys)
    new, vectors = np.flatnonzero(places < 0), np.empty((len(places), tags.shape[1]), np.float16)  # (V, E)
    unknown = ["" if position in known else text for position, text in enumerate(texts)]
    found = encoded(encoder, [*unknown, *(bag.words[word] for word in new)], cache, "texts")
    whole, of_words = np.split(found, [len(texts)])
    for position, vector in known.items():
        whole[position] = vector
    if "word centre" not in statistics:
        statistics["word centre"] = of_words[:N_CENTRED].mean(0) if len(new) > 20 else 0 * whole[0]
    of_words -= statistics["word centre"]
    vectors[places >= 0], vectors[new] = kept[places[places >= 0]], unit_rows(of_words)
    if "word digests" not in statistics:
        uses = bag.counts.getnnz(0)  # a word of one item alone is not kept, as it would tell of that item
        commonest = np.argsort(-uses, kind="stable")[: min(N_KEPT, np.count_nonzero(uses > 1))]
        statistics["word digests"], statistics["word vectors"] = keys[commonest], vectors[commonest]

    carry_on()
    parts = torch.from_numpy(vectors).split(WORDS_AT_ONCE)
    common = torch.from_numpy(statistics["word vectors"][:N_COMMON]).float()
    of_each = sparse.vstack([_related(part.float() @ common.T) for part in parts], "csr")
    if len(common) < N_COMMON:  # in a small pool, the other words stand for themselves, in a hashed column
        rare = np.flatnonzero(~np.isin(keys, statistics["word digests"]))
        cells = rare, N_COMMON + keys[rare] % (RELATED_WIDTH - N_COMMON)
        of_each += sparse.csr_matrix((np.ones(len(rare), np.float32), cells), of_each.shape)
    related = bag.counts @ of_each
    closest = _largest_in_each_text(bag, torch.cat([part.float() @ tags.T for part in parts]))
    return Meanings(whole.copy(), closest, related.sorted_indices())


def _largest_in_each_text(bag: Bag, scores: Tensor) -> np.ndarray:
    """From the words' scores (V, L) to (M, L). A text with no word gets 0."""
    words, starts = (torch.from_numpy(part).long() for part in (bag.counts.indices, bag.counts.indptr[:-1]))
    return embedding_bag(words, scores, starts, mode="max").numpy()


def _related(cosines: Tensor) -> sparse.csr_matrix:
    """Of each word's cosines with the common words, only the largest few."""
    carry_on()
    largest, columns = cosines.topk(min(N_RELATED, cosines.shape[1]))
    rows, ranks = (largest > 0).nonzero(as_tuple=True)
    cells = largest[rows, ranks].numpy(), (rows.numpy(), columns[rows, ranks].numpy())
    return sparse.csr_matrix(cells, (len(cosines), RELATED_WIDTH))
