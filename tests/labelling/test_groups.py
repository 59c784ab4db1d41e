"""Groups of which exactly one tag applies, named or shown by the answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import GROUPS, MOODS, TAGS, moody_tickets

from b2m_torch import DataWarning, InputError, LabellingProject, Tagger, load
from b2m_torch.io.tag_lists import as_typed, read_tag_list, typed_tags

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
TABLE, TRUTH = moody_tickets(200)
ALL_TAGS, FIRST = [*TAGS, *MOODS], dict(list(TRUTH.items())[:60])


@pytest.fixture
def project():
    return LabellingProject.create("p", TABLE, labels=ALL_TAGS, groups=GROUPS)


def moods(cells):
    return {len(MOODS.keys() & set(cell.split("; "))) for cell in cells}


def test_every_row_has_one_mood_from_before_the_first_answer(project):
    for answers in ({}, FIRST, {"t70": "not happy; ?", "t71": "bug; ?"}):
        project.teach(answers)
        tagged = project.predict()
        assert moods(tagged["tags"]) == moods(project.next(5)["suggested"]) == {1}
        np.testing.assert_allclose(tagged[[f"p_{mood}" for mood in MOODS]].sum(axis=1), 1, atol=1e-5)
    assert "happy" not in tagged["tags"][70].split("; ")


def test_two_tags_of_a_group_are_refused_wherever_they_come_from(project, sheet):
    message = "Exactly one tag of the group 'mood' applies, but it has 'happy', 'neutral'"
    with pytest.raises(InputError, match=f"Row 3, column 'labels': {message}"):
        project.teach(sheet("item_id,labels\nt1,happy\nt2,neutral; bug; happy\n"))
    assert project.history().empty
    with pytest.raises(InputError, match=message):
        project.add_items(pd.DataFrame({"id": ["new"], "text": ["a text"], "labels": ["happy;neutral"]}))
    with pytest.raises(InputError, match=message):
        Tagger(ALL_TAGS, groups=GROUPS).fit(["a text"], [["happy", "neutral"]])


def test_a_tag_of_a_group_takes_the_place_of_the_one_that_stood(project, answers):
    project.teach({"t1": ["bug", "happy"]})
    project.teach({"t1": "neutral; ?"})
    batch = project.next(1)
    other = next(mood for mood in MOODS if mood not in batch["suggested"][0].split("; "))
    project.teach(batch.assign(labels=f"ok; {other}"))
    assert (answers(project)["t1"], answers(project)[batch["item_id"][0]].split("; ")[-1]) == ("bug; neutral", other)
    assert project.status()["breaking_groups"] == 0


def test_a_later_group_loses_no_answer_and_those_that_break_it_go_to_review(b2m):
    project = LabellingProject.create("p", TABLE, labels=ALL_TAGS)
    project.teach(FIRST | {"t1": ["bug", "happy", "neutral"], "t2": ["bug"]})
    history, exported = project.history(), project.export()
    assert b2m("tags p --group mood Happy,unhappy,neutral")[0] == 0
    assert (project.history().equals(history), project.export().equals(exported)) == (True, True)
    tagged, review = project.predict(), project.review(2)
    assert (moods(tagged["tags"]), tagged["tags"][1] in ("bug; happy", "bug; neutral")) == ({1}, True)
    assert tagged["source"][:3].tolist() == ["person", "person and model", "person and model"]
    assert review[["item_id", "given"]].to_numpy().tolist() == [["t1", "bug; happy; neutral"], ["t2", "bug"]]
    assert set(review["doubt"]) == {"needs exactly one tag of mood"}
    assert project.teach({"t1": ["happy"], "t3": ["bug"]}).incomplete == ["t3"]
    assert project.status()["breaking_groups"] == 2
    project.set_group("Mood", [])
    assert (project.status()["breaking_groups"], set(project.tags()["group"])) == (0, {""})


def test_a_group_follows_its_tags(project, sheet):
    project.rename_tag("happy", "glad")
    project.add_tags(Path(sheet("Tag;Group;Parent\nangry;MOOD;\ncrash;;bug\n")))
    project.merge_tags(["neutral"], into="glad")
    assert project.tagger().groups == {"mood": ["glad", "unhappy", "angry"]}
    assert project.tagger().parents == {"crash": "bug"}
    with pytest.raises(InputError, match="cannot share a group"):
        project.set_parent("angry", "unhappy")


def test_a_tag_lists_groups_survive_the_pages_form(sheet):
    scheme = read_tag_list(Path(sheet("group,tag,description\nx,a,First\n,b,\nx,c,\ny,d,\ny,e,\n")))
    assert (scheme.groups, typed_tags(as_typed(scheme))) == ({"x": ["a", "c"], "y": ["d", "e"]}, scheme)


def test_one_tag_each_starts_at_thirty_answers_and_ends_with_the_first_that_differs():
    project, single = LabellingProject.create("p", TABLE, labels=list(MOODS)), {k: v[-1:] for k, v in TRUTH.items()}
    project.teach(dict(list(single.items())[:29]))
    assert moods(project.predict()["tags"]) != {1}
    project.teach(dict(list(single.items())[:30]))
    with pytest.warns(DataWarning, match="exactly one tag"):
        assert moods(project.predict()["tags"]) == {1}
    project.export("tagger.pt")
    assert set(map(len, load("tagger.pt").predict(TABLE))) == {1}
    project.teach({"t99": ["happy", "neutral"]})
    assert (project.status()["one_tag_each"], moods(project.predict()["tags"][100:]) != {1}) == (False, True)


@pytest.mark.parametrize("columns", [["text"], ["x", "y"]])
def test_the_commands_give_one_tag_each_too(b2m, columns):
    table = TABLE.assign(x=np.arange(200) % 7, y=np.arange(200) % 5, labels=[tags[-1] for tags in TRUTH.values()])
    table[[*columns, "labels"]][:50].to_csv("train.csv", index=False), table[columns].to_csv("new.csv", index=False)
    assert b2m("fit train.csv --out model.pt")[0] == b2m("predict model.pt new.csv --out out.csv")[0] == 0
    assert moods(pd.read_csv("out.csv")["tags"]) == {1}


def test_empty_texts_are_in_no_tag_of_a_group_in_the_shares(tmp_path):
    texts = [f"{words} {n}" for n in range(20) for words in ("so glad and happy", "so sad and gloomy")] + [""] * 20
    table = {"id": list(map(str, range(60))), "text": texts}
    project = LabellingProject.create(tmp_path, table, labels=["glad", "sad"], groups={"mood": ["glad", "sad"]})
    project.teach({str(item): [["glad", "sad"][item % 2]] for item in range(20)})
    assert project.shares()["share"].tolist() == pytest.approx([1 / 3, 1 / 3], abs=0.02)
