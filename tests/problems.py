"""Small seeded problems that several test files use."""

import numpy as np
import pandas as pd
import torch

from b2m_torch import Prediction


def topics(n_rows, n_words=60, n_labels=6, seed=0):
    """Word counts (n_rows, n_words) whose topic decides the labels, up to noise."""
    generator = np.random.default_rng(seed)
    topic = generator.integers(n_labels, size=n_rows)
    x = generator.poisson(np.where(np.arange(n_words) % n_labels == topic[:, None], 0.7, 0.06))
    offset = (np.arange(n_labels) - topic[:, None]) % n_labels
    y = generator.random((n_rows, n_labels)) < np.select([offset == 0, offset == 1], [0.95, 0.5], 0.03)
    return x.astype(float), y.astype(float)


WORDS = {
    "billing": ["invoice", "refund", "charge", "payment"],
    "bug": ["crash", "error", "frozen", "broken"],
    "log in": ["password", "locked", "username", "reset"],
    "shipping, late": ["parcel", "courier", "delayed", "tracking"],
}
TAGS = list(WORDS)


def tickets(n_rows, seed=0):
    """Made-up texts with the ids t0, t1, …, and each id's list of tags. A tag brings two of its words."""
    generator = np.random.default_rng(seed)
    filler = ["hello", "please", "today", "again", "thanks", "team", "order", "still", "since", "monday", "help"]
    truth = {f"t{row}": [tag for tag in TAGS if generator.random() < 0.3] for row in range(n_rows)}
    texts = [
        " ".join(
            generator.permutation(
                [*generator.choice(filler, 5), *(w for t in tags for w in generator.choice(WORDS[t], 2))]
            )
        )
        for tags in truth.values()
    ]
    return pd.DataFrame({"id": list(truth), "text": texts}), truth


def two_clusters(n_rows, seed=0):
    """Points on a line whose sign picks one of two label profiles."""
    generator = np.random.default_rng(seed)
    x = np.sort(generator.uniform(-2, 2, (n_rows, 1)), 0)
    profiles = np.array([[0.9, 0.9, 0.1, 0.1], [0.1, 0.1, 0.9, 0.9]])
    return x, (generator.random((n_rows, 4)) < profiles[(x[:, 0] > 0).astype(int)]).astype(float)


def random_prediction(n_rows=4, n_shared=3, n_own=1, n_labels=5, seed=0):
    generator = torch.Generator().manual_seed(seed)

    def uniform(*shape):
        return 0.05 + 0.9 * torch.rand(shape, generator=generator, dtype=torch.float64)

    weights = uniform(n_rows, n_shared + n_own)
    return Prediction(
        weights / weights.sum(1, keepdim=True),
        uniform(n_shared, n_labels),
        row_components=uniform(n_rows, n_own, n_labels),
    )


def pictures(folder, n_images, seed=0):
    """Write noisy images, and give each file's list of tags: the channels red and blue, where they are bright."""
    from PIL import Image

    generator, truth = np.random.default_rng(seed), {}
    folder.mkdir(parents=True)
    for number in range(n_images):
        is_bright = generator.random(3) < [0.5, 0, 0.5]
        Image.fromarray((generator.integers(60, size=(20, 24, 3)) + 180 * is_bright).astype(np.uint8)).save(
            folder / f"{number}.png"
        )
        truth[f"{number}.png"] = [tag for tag, has in zip(["red", "", "blue"], is_bright, strict=True) if has]
    return truth


MOODS = {"happy": ["lovely", "delighted"], "unhappy": ["awful", "furious"], "neutral": ["noted", "regarding"]}
GROUPS = {"mood": list(MOODS)}


def moody_tickets(n_rows, seed=0):
    """`tickets`, each with one of the moods too, which two texts in three give away."""
    generator, (table, truth) = np.random.default_rng(seed), tickets(n_rows, seed)
    moods = generator.choice(list(MOODS), n_rows).tolist()
    words = [generator.choice([*MOODS[mood], ""]) for mood in moods]
    return table.assign(text=table["text"] + " " + words), {
        item: [*tags, mood] for (item, tags), mood in zip(truth.items(), moods, strict=True)
    }
