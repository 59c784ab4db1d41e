"""The numbers of the default learner. docs/results.md shows what each ingredient is worth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """Not public: the numbers may improve between releases, and a fitted model keeps those that it predicts with."""

    # The kernel
    idf_power: float = 1.5
    row_shares: tuple[float, ...] = (0.25, 0.9)  # of the squared length, for the evidence to choose from
    length_weight: float = 0.1  # on the squared difference of two rows' standardised log lengths; a third for tables
    count_relevance: float = 10.0  # how far the labels stretch a count feature
    measurement_relevance: float = 30.0  # and any other feature

    # The label-wise outputs
    label_variance: float = 16.0
    label_share: float = 0.5  # of each logit; the mixtures have the rest
    coupling: float = 0.3  # how much a label borrows from those it is correlated with
    keyword_weight: float = 0.35
