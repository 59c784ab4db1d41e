"""Lists of tags, however they are headed, nested or pasted."""

import pytest

from b2m_torch import InputError, Tagger

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")


@pytest.fixture
def read(tmp_path):
    def tagger(suffix, content):
        (path := tmp_path / f"tags.{suffix}").write_text(content, encoding="utf-8")
        return Tagger(path)

    return tagger


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("json", '[{"id": 20, "text": "billing", "backgroundColor": "#336699"}, {"id": 21, "text": "log in"}]'),
        ("json", '{"id2label": {"1": "log in", "0": "billing"}, "model_type": "bert"}'),
        ("json", '{"billing": 0, "log in": 1}'),
        ("json", '{"labels": ["billing", "log in"]}'),
        ("txt", "Here you are:\n\n```\nbilling\nlog in\n```\nAnything else?"),
        ("md", '```json\n["billing", "log in"]\n```'),
        ("md", "# Tags\n\nWe use these:\n\n1. billing\n2. log in\n"),
        ("yaml", "tags:\n  - billing\n  - log in\n"),
        ("csv", "id,title\n1,billing\n2,log in\n"),
    ],
)
def test_names(read, suffix, content):
    tagger = read(suffix, content)
    assert (tagger.tags, tagger.parents) == ({"billing": "", "log in": ""}, {})


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("md", "- **billing**: Fees and refunds\n- **bug** - It breaks down"),
        ("txt", "billing: Fees and refunds\nbug: It breaks down"),
        ("md", "| Tag | Meaning |\n|---|---|\n| `billing` | Fees and refunds |\n| `bug` | It breaks down |"),
        ("txt", "```csv\ntag,description\nbilling,Fees and refunds\nbug,It breaks down\n```"),
        ("csv", "Code;Definition\nbilling;Fees and refunds\nbug;It breaks down"),
        ("json", '{"billing": {"description": "Fees and refunds"}, "bug": {"description": "It breaks down"}}'),
    ],
)
def test_descriptions(read, suffix, content):
    assert read(suffix, content).tags == {"billing": "Fees and refunds", "bug": "It breaks down"}


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("txt", "Billing\n\tRefund\n\tOther\nShipping\n\tOther"),
        ("md", "- Billing\n  - Refund\n  - Other\n- Shipping\n  - Other"),
        ("yaml", "Billing:\n  - Refund\n  - Other\nShipping:\n  - Other"),
        ("json", '{"Billing": ["Refund", "Other"], "Shipping": ["Other"]}'),
        (
            "json",
            '[{"name":"Billing","children":[{"name":"Refund"},"Other"]},{"name":"Shipping","children":["Other"]}]',
        ),
        ("csv", "Category,Subcategory\nBilling,Refund\n,Other\nShipping,Other"),
        ("csv", "Subcategory,Category\nRefund,Billing\nOther,BILLING\nOther,Shipping"),
        ("csv", "Level 1,Level 2\nBilling,\nBilling,Refund\nBilling,Other\nShipping,Other"),
        ("csv", "id,name,parent_id\n1,Billing,\n2,Refund,1\n3,Other,1\n4,Shipping,\n5,Other,4"),
    ],
)
def test_nesting(read, suffix, content):
    tagger = read(suffix, content)
    assert list(tagger.tags) == ["Billing", "Refund", "Billing > Other", "Shipping", "Shipping > Other"]
    assert tagger.parents == {"Refund": "Billing", "Billing > Other": "Billing", "Shipping > Other": "Shipping"}


def test_a_colon_may_be_part_of_a_name(read):
    assert list(read("txt", "type: bug\ntype: new feature\narea: docs").tags) == [
        "type: bug",
        "type: new feature",
        "area: docs",
    ]


def test_a_string_may_have_a_fence_or_brackets():
    assert list(Tagger("```\nbilling\nbug\n```").tags) == ["billing", "bug"]
    assert list(Tagger("Money (fees, refunds), Delivery").tags) == ["Money (fees, refunds)", "Delivery"]


def test_json_that_is_cut_off_is_refused(read):
    with pytest.raises(InputError, match="cut off"):
        read("txt", '```\n["billing", "bu')
