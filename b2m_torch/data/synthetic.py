"""Points in the plane with labels whose structure is known, after appendix D.2 of the GP-B²M paper."""

import numpy as np

from b2m_torch._utils.options import Count, Seed, checked
from b2m_torch.data.dataset import MultiLabelDataset

# G1 to G8 are discs on a ring, each overlapping its neighbours, and G9 is a disc in the middle.
_ANGLES = np.arange(8) * np.pi / 4
CENTRES = np.vstack([2 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), [0, 0]])
RADIUS = 1.2


@checked
def synthetic_dataset(n_rows: Count = 2000, *, seed: Seed = 0) -> MultiLabelDataset:
    """Uniform points in [−3, 3]² with 19 labels of four kinds.

    - G1 to G9, geometric: the point lies in that disc.
    - O1 to O3, overlap: it lies in G1 and G2, in G2 and G3, in G5 and G6.
    - C1 to C3, cardinality: it lies in exactly one, in exactly two, in three or more discs.
    - E1 to E4, dependent: E1 comes with 80% of G6. Each E1 has either E2 or E3, never both.
      E4 comes with half of the G3 to G6 points that have no E1.
    """
    generator = np.random.default_rng(seed)
    x = generator.uniform(-3, 3, (n_rows, 2))
    chance = generator.random((3, n_rows))

    inside = (np.linalg.norm(x[:, None] - CENTRES, axis=2) < RADIUS).T  # (9, N)
    count = inside.sum(0)
    e1 = inside[5] & (chance[0] < 0.8)
    labels = {
        **{f"G{number}": column for number, column in enumerate(inside, start=1)},
        "O1": inside[0] & inside[1],
        "O2": inside[1] & inside[2],
        "O3": inside[4] & inside[5],
        "C1": count == 1,
        "C2": count == 2,
        "C3": count >= 3,
        "E1": e1,
        "E2": e1 & (chance[1] < 0.5),
        "E3": e1 & (chance[1] >= 0.5),
        "E4": inside[2:6].any(0) & ~e1 & (chance[2] < 0.5),
    }
    y = np.column_stack(list(labels.values())).astype(np.float32)
    return MultiLabelDataset(x, y, list(labels), feature_names=["x1", "x2"], name="synthetic")
