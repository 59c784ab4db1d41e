"""First responsibilities. The updates alone cannot tell identical components apart."""

import torch
from torch import Tensor

from b2m_torch._utils.linalg import squared_distances, squared_lengths, unit_length

LLOYD_STEPS = 5


def cluster_label_sets(
    y: Tensor, rates: Tensor, n_mixtures: int, n_components: int, generator: torch.Generator | None
) -> Tensor:
    """One-hot φ (N, R·K) by R runs of k-means++ on unit-length label rows. An unknown label stands at its rate."""
    points = unit_length(torch.where(y.isnan(), rates, y))
    # The largest weight / exponential noise is a draw in proportion to the weights.
    device = "cpu" if generator is None else generator.device
    noise = torch.empty(n_components, len(y), n_mixtures, device=device).exponential_(generator=generator).to(y)
    distance, chosen = torch.full_like(noise[0], 4), []
    lengths = squared_lengths(points)
    for draw in noise:
        picks = (distance / draw).argmax(0)
        chosen.append(points[picks])
        distance = distance.minimum(
            _rounded((lengths[:, None] + lengths[picks]).addmm_(points, chosen[-1].T, alpha=-2))
        )
    centres = torch.stack(chosen, dim=1).flatten(0, 1)  # (R·K, L)

    for _ in range(LLOYD_STEPS):
        distances = _rounded(squared_distances(points, centres)).view(len(y), n_mixtures, -1)
        phi = torch.zeros_like(distances).scatter_(2, distances.argmin(2, keepdim=True), 1).flatten(1)
        counts = phi.sum(0)[:, None]
        centres = torch.where(counts > 0, phi.T @ points / counts.clamp(min=1), centres)
    return phi


def _rounded(distances: Tensor) -> Tensor:
    """Label sets tie all the time. Rounding keeps the dtype and the hardware from deciding the ties."""
    return distances.clamp(min=0).round(decimals=4)
