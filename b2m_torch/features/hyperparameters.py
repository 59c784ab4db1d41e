"""The numbers of the default kernel. docs/results-models.md shows what each is worth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KernelHyperparameters:
    """Only a fit reads them. They may improve between releases, so what a prediction needs is stored in buffers."""

    idf_power: float = 1.5
    block_sizes: tuple[int, ...] = (8, 16, 32, 64, 128)  # how many principal axes each projection has
    count_share: float = 0.3  # of the squared length, for the row itself; its projections have the rest
    long_tail_share: float = 0.65  # where most words are rare, which the axes cannot hold
    table_share: float = 0.75
    block_factors: tuple[float, ...] = (1.0, 0.05, 5.0)  # on a view's weight, for the evidence to choose from
    length_weight: float = 0.1  # on the squared difference of two rows' standardised log lengths; a third for tables
    measurement_relevance: float = 30.0  # how far the labels stretch a column of measurements
