"""The made-up answers of the page's example."""

import pytest

from b2m_torch import InputError, LabellingProject
from b2m_torch.example import STAND_IN, plant_shop
from b2m_torch.labelling.history import entries
from b2m_torch.labelling.live import stand_in
from b2m_torch.labelling.store.database import transaction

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
    filled = [stand_in.fill_in(project, kind, "owner") for kind in ("informative", "audit", "audit")]
    assert [entry["words"].split()[2] for entry in filled] == ["9", "20", "0"]

    history = project.history().set_index("item_id")
    assert history["by"].value_counts().to_dict() == {STAND_IN: 29, "owner": 1}
    for item, cell in history["labels"].drop("m1").items():
        assert ("Billing" in cell, "post" in cell) == ("billing" in TRUTH[item], "delivery" in TRUTH[item])
    codebook = project.codebook()
    assert "29 of the 30 answered items were filled in" in codebook.attrs["method"]
    quotes = " ".join(codebook["examples"]).replace("item m1, tagged by a person", "")
    assert "a made-up answer" in quotes
    assert "tagged by a person" not in quotes
    tagged = project.predict().set_index("item_id")
    made_up = set(tagged.loc[history.index.drop("m1"), "text"])
    assert tagged.index[tagged["source"] == "person"].tolist() == ["m1"]
    assert (tagged["source"] == STAND_IN).drop("m1").equals(tagged["text"].isin(made_up).drop("m1"))
    assert (tagged["source"] == STAND_IN).sum() > 29  # with their copies

    with transaction(project.folder, write=True) as store:
        entries.turn(store, filled[1]["request"], "owner", is_redo=False)
    assert [project.status()[name] for name in ("labelled", "audited", "out")] == [10, 0, 0]


def test_an_audit_that_a_person_began_is_completed_for_a_late_tag(project):
    project.teach({item: [] for item in project.audit(3)["item_id"]}, by="owner")
    project.add_tags(["damaged"])
    assert "17 answers" in stand_in.fill_in(project, "audit", "owner")["words"]
    assert project.status()["audit"]["scope"]["limits"] == ""


def test_a_tag_with_no_made_up_meaning_stays_unknown(project):
    project.teach({item: [] for item in project.audit(3)["item_id"]}, by="owner")
    project.add_tags(["shop open"])
    for kind in ("informative", "audit"):
        assert "'shop open' left unknown" in stand_in.fill_in(project, kind, "owner")["words"]
    history = project.history()
    assert history.loc[history["by"] == STAND_IN, "labels"].str.contains("?", regex=False).all()
    assert [project.status()[name] for name in ("labelled", "audited", "out")] == [10, 20, 0]


def test_other_tags_and_items_get_no_made_up_answers(project):
    project.add_tags(["urgent"])
    project.remove_tag("Billing")
    with pytest.raises(InputError, match="has answers only for billing"):
        stand_in.fill_in(project, "audit", "owner")
    project.add_items(MESSAGES[:1].assign(id="mine", text="A message of my own"))
    with pytest.raises(InputError, match="Items were added"):
        stand_in.fill_in(project, "audit", "owner")
    assert project.history().empty
