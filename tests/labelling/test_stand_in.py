"""The made-up answers of the page's example."""

import pytest

from b2m_torch import InputError, LabellingProject
from b2m_torch.example import STAND_IN, plant_shop
from b2m_torch.labelling.live import stand_in

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
MESSAGES, TRUTH = plant_shop()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(stand_in, "AIMS", {"informative": 10, "audit": 20})
    return LabellingProject.create(tmp_path / "shop", MESSAGES, text_column="text", labels=["Billing"])


def test_a_tag_gets_the_answers_of_its_namesake_or_of_its_themes_and_they_are_nobodys(project):
    project.themes(6)
    project.keep_themes({"courier": "post"})
    project.teach({"m1": ["post"]}, by="owner")
    assert [stand_in.fill_in(project, kind) for kind in ("informative", "audit", "audit")] == [9, 20, 0]

    history = project.history().set_index("item_id")
    assert history["by"].value_counts().to_dict() == {STAND_IN: 29, "owner": 1}
    for item, cell in history["labels"].drop("m1").items():
        assert ("Billing" in cell, "post" in cell) == ("billing" in TRUTH[item], "delivery" in TRUTH[item])
    assert "29 of the 30 answered items were filled in" in project.codebook().attrs["method"]


def test_an_audit_that_a_person_began_is_completed_for_a_late_tag(project):
    project.teach({item: [] for item in project.audit(3)["item_id"]}, by="owner")
    project.add_tags(["damaged"])
    assert stand_in.fill_in(project, "audit") == 17
    assert project.status()["audit"]["scope"]["limits"] == ""


def test_other_tags_and_items_get_no_made_up_answers(project):
    project.add_tags(["urgent"])
    with pytest.raises(InputError, match="remove or rename 'urgent'"):
        stand_in.fill_in(project, "audit")
    project.remove_tag("urgent")
    project.add_items(MESSAGES[:1].assign(id="mine", text="A message of my own"))
    with pytest.raises(InputError, match="Items were added"):
        stand_in.fill_in(project, "audit")
    assert project.history().empty
