"""The forms in which a method can get the rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.utils.data import Dataset

from b2m_torch._utils.linalg import to_scipy
from b2m_torch.data.items import Items
from b2m_torch.data.loaders import as_rows
from b2m_torch.evaluation.simulation import Split
from b2m_torch.features.kernel import RowKernel
from b2m_torch.features.name_hints import spoken

INPUTS = ("given", "axes", "embeddings", "items")


class RawItems(Dataset):
    """Texts, or images' paths."""

    def __init__(self, items: list[str]) -> None:
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, position: int) -> str:
        return self.items[position]


@torch.no_grad()
def on_axes(split: Split) -> Split:
    """Each row as the default's kernel sees it: its prepared views, beside their projections on the pool's axes."""
    kernel = RowKernel().of_pool(as_rows(split.pool), torch.device("cpu"))
    pool, test = (kernel.embed(as_rows(rows)) for rows in (split.pool, split.test))
    if not pool.rows.is_sparse:
        return replace(split, pool=torch.cat(pool, dim=1).numpy(), test=torch.cat(test, dim=1).numpy())
    used = pool.rows.indices()[1].unique().numpy()
    pool_x, test_x = (sparse.hstack([to_scipy(x.rows)[:, used], x.others.numpy()], "csr") for x in (pool, test))
    return replace(split, pool=pool_x, test=test_x)


def on_embeddings(split: Split) -> Split:
    name = "meaning" if "meaning" in split.pool.blocks else "image" if "image" in split.pool.blocks else ""
    return replace(split, pool=split.pool.blocks[name].matrix, test=split.test.blocks[name].matrix)


def tag_items(tags: dict[str, str], like: Items, tag_vectors: Any) -> Items:
    """Each tag as one item: its name and description, or for images its vector, and else the mean of the items."""
    texts = [f"{spoken(name)} {description}".strip() for name, description in tags.items()]
    vectors = {name: np.tile(block.mean(0), (len(tags), 1)) for name, block in like.vectors.items()}
    vectors |= {"image": tag_vectors} if "image" in vectors and tag_vectors is not None else {}
    guesses = None if like.guesses is None else np.full((len(tags), len(tags)), np.nan, np.float32)
    return Items(like.texts and texts, None, vectors, guesses)
