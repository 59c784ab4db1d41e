"""A task for networks that needs no download: which digits does a mosaic of four small images show?"""

import numpy as np
from sklearn.datasets import load_digits
from torch import nn

N_POOL = 3000
N_TEST = 2000
N_DIGITS = 10
SHARE_EMPTY = 0.25
DECAY = 0.65  # digit d is drawn with the weight DECAY^d, so the last ones are rare


def mosaics() -> tuple[np.ndarray, np.ndarray]:
    """Images (5000, 1, 16, 16) with values from 0 to 1, and their labels (5000, 10). They are the same every time.

    The first 3,000 are the pool, and the others are the test rows. The two share no handwritten digit.
    """
    digits = load_digits()
    images = (digits.images / 16).astype(np.float32)
    generator = np.random.default_rng(0)
    pool_x, pool_y = _drawn(images[0::2], digits.target[0::2], N_POOL, generator)
    test_x, test_y = _drawn(images[1::2], digits.target[1::2], N_TEST, generator)
    return np.concatenate([pool_x, test_x]), np.concatenate([pool_y, test_y])


def mosaic_cnn() -> nn.Module:
    """A small network from mosaics (N, 1, 16, 16) to features (N, 48)."""
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 48, 4, stride=4),  # one step for each of the four places
        nn.ReLU(),
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
    )


def _drawn(
    images: np.ndarray, digits: np.ndarray, n: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """n mosaics and their labels, from images (M, 8, 8) that show these digits (M,)."""
    weights = DECAY**digits / np.bincount(digits)[digits]
    chosen = generator.choice(len(images), (n, 2, 2), p=weights / weights.sum())
    is_filled = generator.random((n, 2, 2)) >= SHARE_EMPTY
    tiles = images[chosen] * is_filled[..., None, None]  # (n, 2, 2, 8, 8)
    x = tiles.transpose(0, 1, 3, 2, 4).reshape(n, 1, 16, 16)
    shown = np.where(is_filled, digits[chosen], -1).reshape(n, 4, 1)
    y = (shown == np.arange(N_DIGITS)).any(1)
    return x, y.astype(np.float32)
