import numpy as np
import pytest
from sklearn.datasets import load_digits

from b2m_torch.data.mosaics import N_POOL, mosaics


def test_the_labels_name_the_digits_shown_and_the_test_rows_have_other_ones():
    digits = load_digits()
    position_of = {(image / 16).astype(np.float32).tobytes(): i for i, image in enumerate(digits.images)}
    x, y = mosaics()
    assert (x.shape, y.shape) == ((5000, 1, 16, 16), (5000, 10))
    for row, (image,) in enumerate(x):
        tiles = [image[top : top + 8, left : left + 8] for top in (0, 8) for left in (0, 8)]
        positions = [position_of[tile.tobytes()] for tile in tiles if tile.any()]
        assert set(digits.target[positions]) == set(np.flatnonzero(y[row]))
        assert all(position % 2 == (row >= N_POOL) for position in positions)
    chance = 0.75 * 0.65 ** np.arange(10) / (0.65 ** np.arange(10)).sum()
    assert y.mean(0) == pytest.approx(1 - (1 - chance) ** 4, abs=0.02)
