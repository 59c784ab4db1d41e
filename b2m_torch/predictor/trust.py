"""How far to trust a teacher on each label. docs/default.md has the derivation."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot, softplus

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.groups import Groups, is_grouped, link

# A guess has one of three levels: no, perhaps and sure. Before any answers, these hold:
IF_PRESENT = (0.15, 0.05, 0.8)  # P(level | the label is present)
ABSENT_IF = (1.0, 0.6, 0.2)  # P(the label is absent | level)
STRENGTH, PRESENT_STRENGTH, ABSENT_STRENGTH = 10.0, 15.0, 60.0  # as numbers of answers

# The weight of a sound student beside the answers' own model. Answers are sought where it looks wrong, so it is tested
# at less than that.
WEIGHT, TESTED_WEIGHT = 0.95, 0.58
SOUND, UNSOUND = 1.0, 0.25  # the Beta prior on the share of labels whose student is sound
PROOF = 7.0  # the log Bayes factor, against chance, from which a label's guesses count as good
SWEEPS, EM_STEPS = 20, 4
ECHO = 0.4  # the part of the student's log odds that only repeats what its teacher would say


class Trust(Stateful):
    """A guess is a noisy observation of its label, and a student that has learned from guesses may be of use or not.

    Given a label, its guess has a Dirichlet–categorical distribution. Each label's student is sound or not, under a
    Beta prior that all share. Every update is in closed form.
    """

    present: Tensor  # the Dirichlet parameters of a guess's level where the label is present, (L, 3)
    absent: Tensor  # and where it is absent
    reliance: Tensor  # the student's expected weight, (L,)

    def __init__(self) -> None:
        super().__init__("present", "absent", "reliance")

    @classmethod
    def from_state(cls, state: dict[str, Tensor]) -> "Trust":
        trust = cls()
        trust.load_state_dict(state)
        return trust

    def state(self) -> dict[str, Tensor]:
        """Its `state_dict` on the CPU."""
        return {name: tensor.cpu() for name, tensor in self.state_dict().items()}

    def count(self, y: Tensor, guesses: Tensor) -> None:
        """After `weigh`. From labels and guesses, (N, L), with NaN for none.

        A label starts from the prior of a good teacher if its student is relied on, or if the answers prove the guesses
        themselves good. They can be so where the items' features say nothing, and no student could learn from them.
        """
        present, absent, said = _counts(y, guesses)
        good_if_absent = _shares(said * y.new_tensor(ABSENT_IF))
        log_ratios = present * (y.new_tensor(IF_PRESENT) / said).log() + absent * (good_if_absent / said).log()
        is_proven = (log_ratios.sum(1) - PROOF).sigmoid()
        self._update(present, absent, said, self.reliance.maximum(WEIGHT * is_proven)[:, None])

    def infer(self, p: Tensor, guesses: Tensor, groups: Groups, y: Tensor | None = None) -> Tensor:
        """`forward` for a teacher to which p owes nothing, as in Dawid and Skene's EM.

        The labels' posterior stands in for the answers y, (M, L), where those are unknown.
        """
        self.store(reliance=torch.zeros(p.shape[1]))
        posterior = p
        for _ in range(EM_STEPS):
            labels = posterior if y is None else torch.where(y.isnan(), posterior, y)
            self._update(*_counts(labels, guesses), self.reliance[:, None])
            posterior = self(p, guesses, p.mean(0), groups)
        return posterior

    def weigh(self, y: Tensor, student: Tensor, alone: Tensor) -> None:
        """From labels, and the logits of both models with those labels held out, all (N, L)."""
        with_it, without = ((y * z - softplus(z)).nansum(0) for z in (torch.lerp(alone, student, TESTED_WEIGHT), alone))
        evidence = with_it - without
        is_sound = torch.full_like(with_it, SOUND / (SOUND + UNSOUND))
        for _ in range(SWEEPS):  # each label takes its prior from the others
            others = (is_sound.sum() - is_sound).clamp(0, len(is_sound) - 1)
            prior_odds = (SOUND + others) / (UNSOUND + len(is_sound) - 1 - others)
            is_sound = (evidence + prior_odds.log()).sigmoid()
        self.store(reliance=WEIGHT * is_sound)

    def blend(self, student: Tensor, alone: Tensor) -> Tensor:
        """Logits (M, L), from those of both models."""
        return torch.lerp(alone, student, self.reliance)

    def forward(self, p: Tensor, guesses: Tensor, rates: Tensor, groups: Groups) -> Tensor:
        """Probabilities (M, L) once the guesses are seen, from those before. `rates` are the labels', (L,)."""
        log_ratio = (_levels(guesses) * (_shares(self.present) / _shares(self.absent)).log()).sum(2)
        before = torch.where(is_grouped(groups, p), p.clamp(min=1e-9).log(), p.logit(1e-7)) if groups else p.logit(1e-7)
        echo = ECHO * self.reliance * (before - rates.logit(1e-7)) * ~guesses.isnan()
        return torch.where(guesses.isnan().all(1, keepdim=True), p, link(before - echo + log_ratio, groups))

    def _update(self, present: Tensor, absent: Tensor, said: Tensor, credit: Tensor) -> None:
        """Add the counts to their priors. `credit`, (L, 1), is how far each label's teacher is taken to be good."""

        def pooled(counts: Tensor, among: Tensor, weights: Tensor, before: Tensor | float) -> Tensor:
            return ((weights * counts).sum(0) + STRENGTH * before) / ((weights * among).sum(0) + STRENGTH)

        def prior(counts: Tensor, if_good: Tensor) -> Tensor:
            by_chance = counts.sum(1, keepdim=True) * said
            if_poor = _shares(said * pooled(counts, by_chance, 1 - credit, 1.0))
            return torch.lerp(if_poor, if_good, credit)

        # Labels with credit share a sensitivity and a precision. The others start from chance.
        if_present = pooled(present, present.sum(1, keepdim=True), credit, said.new_tensor(IF_PRESENT))
        if_absent = _shares(said * pooled(absent, present + absent, credit, said.new_tensor(ABSENT_IF)))
        self.store(present=present + PRESENT_STRENGTH * prior(present, if_present))
        self.store(absent=absent + ABSENT_STRENGTH * prior(absent, if_absent))


def as_labels(guesses: Tensor) -> Tensor:
    """1 for sure, 0 for no, and NaN for perhaps or no guess."""
    no, _, sure = _levels(guesses).bool().unbind(-1)
    return torch.where(no | sure, sure.to(guesses), torch.nan)


def _counts(y: Tensor, guesses: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each (L, 3): a guess's levels where the label is present, where it is absent, and their shares of all guesses."""
    levels = _levels(guesses)
    present = (levels * y[..., None]).nansum(0)
    absent = (levels * (1 - y)[..., None]).nansum(0)
    said = _shares(levels.sum(0) + y.new_tensor([10, 0.5, 0.5]))  # it needs no answers
    return present, absent, said


def _levels(guesses: Tensor) -> Tensor:
    """(..., 3), one-hot, and all 0 where there is no guess."""
    level = (guesses >= 0.25).long() + (guesses >= 0.75)
    return (one_hot(level, 3) * ~guesses.isnan()[..., None]).to(guesses)


def _shares(counts: Tensor) -> Tensor:
    return counts / counts.sum(1, keepdim=True)
