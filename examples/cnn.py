"""Train a small CNN through a B2MHead, and the same CNN with a linear head: python examples/cnn.py"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils.data import DataLoader, TensorDataset

from b2m_torch import B2MHead, Prediction

SHAPES = {
    "bar": ["00000", "00000", "11111", "00000", "00000"],
    "post": ["00100", "00100", "00100", "00100", "00100"],
    "slash": ["00001", "00010", "00100", "01000", "10000"],
    "ring": ["01110", "10001", "10001", "10001", "01110"],
}
SIDE, N_LABELS, N_FEATURES = 16, len(SHAPES) + 2, 16


def pictures(n: int) -> tuple[Tensor, Tensor]:
    """Noisy images (n, 1, 16, 16), and labels (n, 6): each shape, "bar and post", and "empty"."""
    has = torch.rand(n, len(SHAPES)) < 0.35
    images = 0.25 * torch.randn(n, 1, SIDE, SIDE)
    stamps = torch.tensor([[list(map(float, row)) for row in shape] for shape in SHAPES.values()])
    for image, shape in has.nonzero():
        top, left = torch.randint(SIDE - 4, (2,))
        images[image, 0, top : top + 5, left : left + 5] += stamps[shape]
    return images, torch.column_stack([has, has[:, 0] & has[:, 1], ~has.any(1)]).float()


def network() -> nn.Module:
    layers = nn.Conv2d(1, 24, 5, padding=2), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.BatchNorm1d(24), nn.Linear(24, N_FEATURES))


def with_b2m_head(images: Tensor, y: Tensor, new_images: Tensor, epochs: int) -> Prediction:
    net, head = network(), B2MHead(N_LABELS)
    optimiser = torch.optim.Adam([*net.parameters(), *head.parameters()], lr=0.01)
    for _ in range(epochs):
        for batch, labels in DataLoader(TensorDataset(images, y), batch_size=64, shuffle=True, drop_last=True):
            optimiser.zero_grad()
            head.loss(net(batch), labels).backward()
            optimiser.step()
    net.eval()
    return head.fit(net(images), y)(net(new_images))


def with_linear_head(images: Tensor, y: Tensor, new_images: Tensor, epochs: int) -> Prediction:
    net = nn.Sequential(network(), nn.Linear(N_FEATURES, N_LABELS))
    optimiser = torch.optim.Adam(net.parameters(), lr=0.01)
    for _ in range(epochs):
        for batch, labels in DataLoader(TensorDataset(images, y), batch_size=64, shuffle=True, drop_last=True):
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(net(batch), labels).backward()
            optimiser.step()
    return Prediction.independent(net.eval()(new_images).sigmoid())


def main(n_images: int = 320, epochs: int = 30, seed: int = 0) -> dict[str, tuple[float, float]]:
    """Each head's held-out loss in nats per image: summed over the labels, and of the whole label set."""
    torch.manual_seed(seed)
    (images, y), (new_images, new_y) = pictures(n_images), pictures(1000)
    losses = {}
    for name, train in {"B2MHead": with_b2m_head, "Linear": with_linear_head}.items():
        torch.manual_seed(seed)
        joint = train(images, y, new_images, epochs)
        both = Prediction.independent(joint.probabilities), joint
        by_label, by_set = losses[name] = tuple(-p.log_prob(new_y).mean().item() for p in both)
        print(f"{name}: log loss {by_label:.2f} over the labels, and {by_set:.2f} for the label set")
    return losses


if __name__ == "__main__":
    main()
