"""A simulated team works in any order, and the project's claims still hold. benchmarks/stories.py runs many more.

Claims of one story fail together, so the bounds for these few stories are wider than those for hundreds.
"""

import pytest
from stories.story import tell
from stories.tally import failures, tally

# Between them: hunts after an audit, copies, unsure marks, items of another kind, a restore and planted differences.
SEEDS = [2, 3, 4, 8, 9, 12, 14, 15]


@pytest.fixture(scope="module")
def stories():
    return [tell(seed) for seed in SEEDS]


def test_no_step_crashes(stories):
    assert not any(story.crashes for story in stories), failures(stories)


@pytest.mark.parametrize(("family", "most"), [("promise", 0.25), ("interval", 0.12), ("report", 0.125)])
def test_few_claims_are_false(stories, family, most):
    assert tally(stories).at[family, "failure_rate"] <= most, failures(stories)


@pytest.mark.parametrize(("family", "least"), [("promise", 0.2), ("interval", 0.5), ("planted", 0.25)])
def test_the_project_does_not_keep_safe_by_silence(stories, family, least):
    assert tally(stories).at[family, "given_rate"] >= least


def test_intervals_are_narrow_enough_to_be_of_use(stories):
    assert tally(stories).at["interval", "size"] <= 0.3


def test_the_judge_is_seldom_refused(stories):
    assert tally(stories).at["promise", "asked"] >= 3 * len(SEEDS)
    assert tally(stories).at["report", "asked"] == len(SEEDS)
