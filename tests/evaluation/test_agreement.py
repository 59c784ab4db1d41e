"""Agreement against a worked example and a plain count, and who is named among simulated people."""

from itertools import permutations

import numpy as np
import pytest

from b2m_torch.evaluation.agreement import agreement


def of(answers):
    """From triples of an item, a person and labels."""
    items, people, y = zip(*answers, strict=True)
    y = np.array(y, float)
    return agreement(np.array(items), np.array(people, object), y, np.ones(len(y), bool), list(range(y.shape[1])))


def simulated(errors, pairs, n_each, seed):
    """Each of these sets of people shares n_each items, and gets each of 8 tags wrong at their own rate."""
    generator, answers = np.random.default_rng(seed), []
    for item, people in enumerate(pairs * n_each):
        truth = generator.random(8) < 0.25
        answers += [(item, person, truth ^ (generator.random(8) < errors[person])) for person in people]
    return of(answers)


def plain_alpha(units):
    """Krippendorff's definition for nominal values, pair by pair."""
    values = [value for unit in units for value in unit]
    observed = sum((one != other) / (len(unit) - 1) for unit in units for one, other in permutations(unit, 2))
    return 1 - observed / (sum(one != other for one, other in permutations(values, 2)) / (len(values) - 1))


def test_both_alphas_are_krippendorffs_for_any_number_of_people():
    generator = np.random.default_rng(0)
    units = [[tuple(generator.random(2) < chance) for _ in range(2 + n % 3)] for n, chance in enumerate([0.1, 0.9] * 9)]
    found = of([(item, "abcd"[n], labels) for item, unit in enumerate(units) for n, labels in enumerate(unit)])
    assert found["whole_items"]["alpha"] == pytest.approx(plain_alpha(units))
    assert found["tags"][1]["alpha"] == pytest.approx(plain_alpha([[own[1] for own in unit] for unit in units]))
    assert found["whole_items"]["differing"] == sum(len(set(unit)) > 1 for unit in units)


def test_a_difference_on_7_of_16_items_does_not_read_as_near_perfect():
    first = np.random.default_rng(0).random((16, 12)) < 0.3
    second = first ^ np.pad(np.eye(7, 12, dtype=bool), ((0, 9), (0, 0)))
    found = of([(item, person, y[item]) for person, y in (("a", first), ("b", second)) for item in range(16)])
    assert found["overall"]["alpha"] > 0.9
    assert found["whole_items"] == {
        "items": 16,
        "differing": 7,
        "share": 7 / 16,
        "alpha": pytest.approx(0.55, abs=0.01),
    }
    assert found["pairs"] == [{"people": ["a", "b"], **found["whole_items"]}]


def test_an_unsure_tag_is_no_difference():
    found = of([(0, "a", [1, np.nan]), (0, "b", [1, 1]), (1, "a", [0, 0]), (1, "b", [0, 1])])
    assert (found["whole_items"]["differing"], found["tags"][1]["shared"]) == (1, 1)


@pytest.mark.parametrize("pairs", [["ab", "ac", "bc"], ["abc"], ["ab", "ac", "ad"]])
def test_a_person_with_twelve_times_the_errors_is_named_and_nobody_among_equals(pairs):
    errors = dict.fromkeys("abcd", 0.01)
    assert all(simulated(errors | {"c": 0.12}, pairs, 50, seed)["stand_out"] == ["c"] for seed in range(2))
    assert not any(simulated(dict.fromkeys("abcd", 0.04), pairs, 50, seed)["stand_out"] for seed in range(2))


@pytest.mark.parametrize("pairs", [["ac"], ["ac", "bd"]])
def test_two_people_who_share_items_with_nobody_else_cannot_be_told_apart(pairs):
    assert simulated(dict.fromkeys("abd", 0.01) | {"c": 0.12}, pairs, 100, 0)["stand_out"] == []


def test_the_main_partner_of_a_careless_person_is_not_named():
    found = simulated(dict.fromkeys("abd", 0.01) | {"c": 0.12}, ["ac"] * 8 + ["ab", "cd"] + ["bd"] * 8, 20, 0)
    assert found["stand_out"] == ["c"]
