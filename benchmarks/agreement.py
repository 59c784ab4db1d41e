"""How often a simulated person with twelve times the others' errors is named, and how often anyone is among equals."""

from itertools import combinations

import numpy as np
import protocol

from b2m_torch.evaluation.agreement import agreement

N_TAGS, TAG_SHARE, N_TRIALS = 8, 0.25, 100
CAREFUL, CARELESS, ALIKE = 0.01, 0.12, 0.04  # the chance of getting a tag wrong


def named(errors: list[float], n_shared: int, seed: int) -> list[int]:
    """Each two people share that many items."""
    generator = np.random.default_rng(seed)
    people = np.array(list(combinations(range(len(errors)), 2)) * n_shared).ravel()
    items = np.arange(len(people)) // 2
    truth = generator.random((len(people) // 2, N_TAGS)) < TAG_SHARE
    is_wrong = generator.random((len(people), N_TAGS)) < np.array(errors)[people, None]
    y, names = (truth[items] ^ is_wrong).astype(float), list(map(str, range(N_TAGS)))
    found = agreement(items, people.astype(str).astype(object), y, np.ones(len(y), bool), names)
    return list(map(int, found["stand_out"]))


def main() -> None:
    protocol.print_header(["People", "Items for each pair", "Named", "Another named", "Named among equals"])
    for n_people, n_shared in ((3, 16), (3, 50), (5, 16)):
        found = [named([CARELESS] + [CAREFUL] * (n_people - 1), n_shared, seed) for seed in range(N_TRIALS)]
        n_false = sum(bool(named([ALIKE] * n_people, n_shared, seed)) for seed in range(N_TRIALS))
        n_others = sum(bool(set(own) - {0}) for own in found)
        protocol.print_row(n_people, n_shared, sum(0 in own for own in found), n_others, n_false)


if __name__ == "__main__":
    main()
