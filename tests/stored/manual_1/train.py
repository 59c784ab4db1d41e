"""Train from a DataLoader, score on held-out rows and save the model: python examples/train.py [DATA]"""

import sys

import torch
from torch.utils.data import DataLoader, random_split

from b2m_torch import GPB2M, LabelFrequency, load, read_dataset


def main() -> dict[str, float]:
    data = read_dataset(sys.argv[1] if len(sys.argv) > 1 else "synthetic")
    train, unlabeled, test = random_split(data, [0.2, 0.5, 0.3], generator=torch.Generator().manual_seed(0))
    device = "cuda" if torch.cuda.is_available() else "cpu"

    losses = {}
    for model in (LabelFrequency(), GPB2M(seed=0)):
        # There are no epochs: fit reads the loader once, and its updates are in closed form.
        model.to(device).fit(DataLoader(train, batch_size=64), unlabeled=DataLoader(unlabeled, batch_size=256))
        log_likelihood = sum(model(x).log_prob(y).sum().item() for x, y in DataLoader(test, batch_size=256))
        losses[type(model).__name__] = -log_likelihood / len(test)
        print(f"{type(model).__name__}: {-log_likelihood / len(test):.2f} nats per label set")

    model.save("model.pt")
    x, _ = test[0]
    tags = load("model.pt").predict(x[None])[0]
    print("Tags of the first test row:", [name for name, tag in zip(data.label_names, tags, strict=True) if tag])
    return losses


if __name__ == "__main__":
    main()
