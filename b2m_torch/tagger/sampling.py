"""A sample of the items that are being tagged, by which a project notices drift without encoding them again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from b2m_torch.data.rows import Rows
from b2m_torch.features.passages import Passages

FEWEST_TEXTS = 30  # in a sample, however many passages they have


class Sample(NamedTuple):
    rows: Rows
    passages: Passages | None = None  # if the project's texts are long
    texts: Sequence[str] = ()  # that the passages are in

    def only(self, places: np.ndarray) -> "Sample":
        if self.passages is None:
            return Sample(self.rows[places])
        return Sample(self.rows[places], _gathered([self.passages[places]]), [self.texts[place] for place in places])

    def followed_by(self, other: "Sample") -> "Sample":
        rows = self.rows.followed_by(other.rows)
        if self.passages is None or other.passages is None:
            return Sample(rows)
        return Sample(rows, _gathered([self.passages, other.passages]), [*self.texts, *other.texts])


class Sampling(NamedTuple):
    """How large a sample gets. With no passages, it has only the features of whole items."""

    n_items: int
    n_passages: int = 0

    def joint(self, sample: Sample | None, more: Sample) -> Sample:
        """A sample of these items and those that `sample` was drawn from, as if all had come at once."""
        drawn = self._drawn(more if self.n_passages else Sample(more.rows))
        return drawn if sample is None else self._drawn(sample.followed_by(drawn))

    def _drawn(self, items: Sample) -> Sample:
        places = items.rows.sample_positions(self.n_items)
        if items.passages is not None:
            n_needed = int(np.searchsorted(items.passages.sizes[places].cumsum(), self.n_passages)) + 1
            places = places[: max(n_needed, FEWEST_TEXTS)]
        return items.only(places)


def _gathered(parts: list[Passages]) -> Passages:
    """A copy of these texts' spans and vectors alone, which is all that drift reads."""
    sizes = np.concatenate([part.sizes for part in parts])
    spans = np.vstack([part.spans[part.rows] for part in parts])
    vectors = np.vstack([part.vectors[part.rows] for part in parts])
    return Passages(sizes.cumsum() - sizes, sizes, spans, vectors, sparse.csr_matrix((len(spans), 0)), {})
