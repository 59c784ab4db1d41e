import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from b2m_torch import InputError
from b2m_torch.data.scheme import Scheme
from b2m_torch.evaluation.promise import Promise
from b2m_torch.io.tag_lists import scheme_of
from b2m_torch.predictor.predictor import coherent
from b2m_torch.tagger.decider import Decider

N = np.nan


def decider(scheme, **options):
    return Decider(scheme, {"f1": np.full(len(scheme.names), 0.3)}, **options)


def given_tags(own, p, known=None):
    tags = own(np.array([p]), known and np.array([known])).tags[0]
    return "".join(name for name, is_given in zip(own.scheme.names, tags, strict=True) if is_given)


def test_worked_examples():
    own = decider(scheme_of(list("abcxy"), {"one": list("abc")}, {"x": "a"}))
    assert given_tags(own, [0.4, 0.35, 0.25, 0.35, 0.1]) == "ax"
    assert given_tags(own, [0.4, 0.45, 0.15, 0.35, 0.9]) == "by"  # x would bring a second tag of the group
    assert given_tags(own, [0.5, 0.2, 0.3, 0.4, 0.9], known=[0, N, N, N, 0]) == "c"
    assert given_tags(own, [0.1, 0.8, 0.1, 0.0, 0.0], known=[N, N, N, 1, N]) == "ax"


def test_a_fine_group_decides_the_coarse_one():
    own = decider(scheme_of(list("CDaxb"), {"coarse": list("CD"), "fine": list("axb")}, {"a": "C", "x": "C", "b": "D"}))
    assert given_tags(own, [0.6, 0.4, 0.3, 0.3, 0.4]) == "Db"
    assert given_tags(own, [0.6, 0.4, 0.2, 0.3, 0.5], known=[1, N, N, N, N]) == "Cx"


def test_a_promise_holds_back_likely_tags_and_adds_none():
    own = decider(scheme_of(list("abc")), promise=Promise(0.9, 0.2))
    assert given_tags(own, [0.25, 0.35, 0.9]) == "bc"
    decisions = decider(own.scheme, promise=Promise(0.9, 0.8))(np.array([[0.25, 0.35, 0.9]]))
    assert (decisions.tags.tolist(), decisions.to_check.tolist()) == ([[0, 0, 1]], [[0, 1, 0]])


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from("fgh"), st.sampled_from("abcdefgh")), st.booleans(), st.integers(0, 99))
def test_any_probabilities_keep_every_rule(parents, has_grouped_child, seed):
    parents = parents | ({"d": "a"} if has_grouped_child else {})
    try:
        scheme = scheme_of(list("abcdefgh"), {"one": list("abc"), "two": list("de")}, parents)
    except InputError:
        assume(False)
    p = np.random.default_rng(seed).random((50, 8)) ** 3
    for tags in scheme.members:
        p[:, tags] /= p[:, tags].sum(1, keepdims=True)
    p, tags, _ = decider(scheme)(coherent(p, scheme))
    for members in scheme.members:
        np.testing.assert_allclose(p[:, members].sum(1), 1)
        assert (tags[:, members].sum(1) == 1).all()
    for child, parent in parents.items():
        child, parent = map(scheme.names.index, (child, parent))
        assert (tags[:, parent] >= tags[:, child]).all()
        assert child == 3 or (p[:, parent] >= p[:, child]).all()


@pytest.mark.parametrize(
    ("groups", "parents", "message"),
    [
        ({"g": ["a"]}, {}, "at least two"),
        ({"g": "a,z"}, {}, "Unknown tag 'z'"),
        ({"g": "a,b", "h": "B,c"}, {}, "two groups"),
        ({"g": "a,c"}, {"a": "b", "b": "c"}, "cannot share a group"),
        ({}, {"a": "b", "b": "a"}, "own ancestor"),
        ([["a", "b"]], {}, "dictionary"),
    ],
)
def test_impossible_schemes_are_refused(groups, parents, message):
    with pytest.raises(InputError, match=message):
        scheme_of(list("abc"), groups, parents)


@pytest.mark.parametrize(
    ("last", "holds"), [([1, 0, 0], True), ([1, N, N], False), ([0, 0, 0], False), ([1, 1, N], False)]
)
def test_one_tag_each_takes_thirty_whole_answers(last, holds):
    scheme, y = Scheme(dict.fromkeys("abc", "")), np.eye(3)[np.arange(29) % 3]
    assert scheme.has_one_tag_each(np.vstack([y, last])) == holds
    assert scheme.has_one_tag_each(np.vstack([y, y]), np.array([last])) == (np.nansum(last) == 1)
