"""The part of a long text that a search matched."""

import pytest

from b2m_torch.labelling.live.browsing import excerpt


@pytest.mark.parametrize("before", ["", "ﬁne  Maße 😀 " * 200])
@pytest.mark.parametrize("after", ["", " and on" * 200])
@pytest.mark.parametrize(("written", "phrase"), [("Große\n  Straße", "grosse STRASSE"), ("ＡＢＣ", "abc"), ("x", "X")])
def test_the_match_is_found_as_it_is_written(before, written, phrase, after):
    found = excerpt(before + written + after, phrase)
    assert found["match"] == written
    assert before.endswith(found["value"].lstrip("…"))
    assert after.startswith(found["rest"])
    assert len("".join(found.values())) < 700
