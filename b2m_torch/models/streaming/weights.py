"""Latent functions on the gate's basis, whose statistics add up over batches."""

from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.models.gpb2m.solvers import SitesAt, conjugate_gradients

NEWTON_STEPS = 3
INNER_STEPS = 2  # of conjugate gradients, in each Newton step
FADING = 0.5  # the power of 1 − pace by which earlier rows' curvature fades
MAX_STEP = 3.0  # in f, at any row of a batch


class RunningWeights(Stateful):
    """f = prior mean + Φ w for C outputs, with p(w) = N(0, s I) and q(w) = N(w, diag 1 / (1/s + evidence))."""

    mean: Tensor  # w, (R, C)
    evidence: Tensor  # Σ_n h_nc Φ_nr², (R, C)
    scale: Tensor  # s, (C,)

    def __init__(self) -> None:
        super().__init__("mean", "evidence", "scale")

    @property
    def variance(self) -> Tensor:
        return 1 / (1 / self.scale + self.evidence)

    def step(self, basis: Tensor, prior_mean: Tensor, sites_at: SitesAt, keep: float, pace: float) -> None:
        """Take in a batch Φ, (B, R). The posterior so far is its prior, with earlier rows counting `keep` times.

        Earlier sites were made at a worse mean, so their curvature fades by `pace`, the batch's share of all rows.
        """
        evidence = keep * (1 - pace) ** FADING * self.evidence
        precision = 1 / self.scale + evidence
        prior = (precision, (keep / self.scale + evidence) * self.mean)
        squares = basis.square().T
        w = self.mean
        f = basis @ w
        for _ in range(NEWTON_STEPS):
            h, shift = sites_at(prior_mean + f)
            added = squares @ h
            new_w, new_f = conjugate_gradients(
                basis, h, shift - h * prior_mean, (w, f), prior, 1 / (precision + added), INNER_STEPS
            )
            share = MAX_STEP / (new_f - f).abs().amax(0).clamp(min=MAX_STEP)
            w = w.lerp(new_w, share)
            f = f.lerp(new_f, share)
        self.store(mean=w, evidence=evidence + added)
