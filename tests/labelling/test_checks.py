"""Yes or no on single tags, for the pool, a cascade and another file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from endpoints import by_words
from problems import GROUPS, MOODS, TAGS, moody_tickets, tickets

from b2m_torch import DataWarning, InputError, LabellingProject

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
CHECKED = "checked by audit"
POOL, TRUTH = tickets(900)
NEW, NEW_TRUTH = tickets(500, seed=1)  # its ids are those of the pool's items


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    project = LabellingProject.create(tmp_path_factory.mktemp("checks"), POOL, labels=TAGS)
    project.teach(dict(list(TRUTH.items())[:25]))
    return project.folder


def filled(sheet, truth=TRUTH):
    pairs = zip(sheet["item_id"], sheet["tag"], strict=True)
    return sheet.assign(labels=["yes" if tag in truth[item] else "no" for item, tag in pairs])


def pairs_in(table, column="tags"):
    rows = zip(table["item_id"], table[column], strict=True)
    return {(item, tag) for item, cell in rows for tag in cell.split("; ") if tag not in ("", "none")}


def pairs_of(sheet):
    return set(zip(sheet["item_id"], sheet["tag"], strict=True))


def test_checks_vouch_for_the_pool_and_teach_no_model(project):
    before = project.predict(NEW)
    sheet = project.check(100)
    assert list(sheet) == ["item_id", "text", "check", "tag", "question", "labels"]
    assert pairs_of(sheet) <= pairs_in(project.predict().query("source == 'model'"))
    assert pairs_of(sheet).isdisjoint(pairs_of(project.check(50)))
    assert "Checks: " in str(project.teach(filled(sheet)))
    assert project.release() == 50
    table = project.predict(precision=0.9)
    assert set(table["promise"]) == {"", CHECKED}
    accepted = pairs_in(table.query("promise != ''")) - pairs_of(sheet)
    assert len(accepted) > 400
    assert np.mean([tag in TRUTH[item] for item, tag in accepted]) >= 0.9
    assert (project.status()["labelled"], len(project.history())) == (25, 25)
    pd.testing.assert_frame_equal(project.predict(NEW), before)


def test_a_checked_tag_is_corrected_and_an_unsure_one_is_held_back(project):
    project.teach(filled(project.check(100)))
    sheet = project.check(2).assign(labels=["no", "?"])
    project.teach(sheet)
    (refused, unsure), table = zip(sheet["item_id"], sheet["tag"], strict=True), project.predict(precision=0.8)
    assert refused not in pairs_in(project.predict()) | pairs_in(table, "to_check")
    assert unsure in pairs_in(table, "to_check")
    assert table.set_index("item_id").at[refused[0], "source"] == "person and model"


def test_wrong_tags_are_not_vouched_for_though_their_items_are_then_corrected(project):
    sheet = filled(project.check(150))
    sheet.loc[::6, "labels"] = "no"
    project.teach(sheet)
    with pytest.warns(DataWarning, match=r"no tag is accepted\. A precision of 0\.[5-8]\d? can be vouched for"):
        assert CHECKED not in set(project.predict(precision=0.9)["promise"])
    with pytest.raises(InputError, match="no tag to anything"):
        project.export("tagger.pt", precision=0.9)
    assert not Path("tagger.pt").exists()
    project.remove_items(sheet["item_id"][::6])
    project.teach(filled(project.check(30)))
    assert CHECKED not in set(project.predict(precision=0.9)["promise"])


def test_skipping_the_wrong_ones_vouches_for_nothing(project):
    sheet = filled(project.check(150))
    sheet.loc[::5, "labels"] = ""
    project.teach(sheet)
    assert CHECKED not in set(project.predict(precision=0.9)["promise"])
    again = project.check(30)
    assert len(pairs_of(again) & pairs_of(sheet[::5])) > len(again) / 2
    project.teach(filled(again))
    assert CHECKED in set(project.predict(precision=0.9)["promise"])


def test_the_advice_leads_to_a_promise_and_then_says_to_stop(project):
    project.teach(filled(project.check(10)))
    advised = []
    while more := project.predict(precision=0.9).attrs["outlook"]["more_checks"]:
        advised.append(more)
        project.teach(filled(project.check(more)))
    assert 0 < sum(advised) <= 300
    assert project.predict(precision=0.9).attrs["promise"]["basis"] == CHECKED


def test_earlier_checks_go_on_counting_after_more_answers_and_more_items(project):
    project.teach(filled(project.check(120)))
    project.teach({item: TRUTH[item] for item in project.next(25, tag="bug")["item_id"]})
    later = {f"n{item}": tags for item, tags in NEW_TRUTH.items()}
    project.add_items(NEW[:100].assign(id=list(later)[:100]))
    project.teach(filled(project.check(50), TRUTH | later))
    assert set(project.predict(precision=0.9)["promise"]) == {"", CHECKED}


def test_what_is_held_back_is_worked_off_the_likeliest_first(project):
    project.teach(filled(project.check(30)))
    table = project.predict(precision=0.98)
    sheet, p = project.check(40, precision=0.98, to_check=True), table.set_index("item_id")
    likelihoods = {pair: p.at[pair[0], f"p_{pair[1]}"] for pair in pairs_in(table, "to_check")}
    asked = [likelihoods[pair] for pair in zip(sheet["item_id"], sheet["tag"], strict=True)]
    assert asked == sorted(likelihoods.values(), reverse=True)[:40]
    project.teach(filled(sheet))
    assert pairs_of(sheet).isdisjoint(pairs_in(project.predict(precision=0.98), "to_check"))


def test_another_file_is_vouched_for_by_its_own_checks_alone(project, b2m):
    NEW.to_csv("new.csv", index=False)
    assert b2m("check p new.csv -n 100 --out checks.xlsx")[0] == 0
    sheet = filled(pd.read_excel("checks.xlsx"), NEW_TRUTH)
    sheet.loc[99, "labels"] = "no"
    sheet.rename(columns=str.title)[::-1].to_csv("checks.csv", sep=";", index=False)
    assert b2m("teach p checks.csv")[1].startswith("Checks: ")
    assert b2m("predict p new.csv --precision 0.9 --out out.csv")[0] == 0
    table = project.predict(NEW, precision=0.9)
    assert set(table["promise"]) == {CHECKED}
    assert pd.read_csv("out.csv")["tags"].tolist() == table["tags"].tolist()
    assert tuple(sheet.loc[99, ["item_id", "tag"]]) not in pairs_in(table) | pairs_in(project.predict(NEW))
    assert CHECKED not in set(project.predict(tickets(200, seed=2)[0], precision=0.9)["promise"])
    assert CHECKED not in set(project.predict(precision=0.9)["promise"])


def test_a_cascade_is_checked_as_it_will_be_run(project):
    def teacher(texts, tags):
        return list(map(by_words, texts))

    project.teach(filled(project.check(100, teacher=teacher, share=0.5)))
    assert set(project.predict(precision=0.9, teacher=teacher, share=0.5)["promise"]) == {"", CHECKED}


def test_a_sheet_needs_only_its_four_columns_and_its_faults_are_named(project):
    sheet = filled(project.check(5))[["item_id", "tag", "question", "labels"]]
    with pytest.raises(InputError, match="yes, no or \\?, not 'perhaps'"):
        project.teach(sheet.assign(labels=["yes", "perhaps", "", "", ""]))
    with pytest.raises(InputError, match="No check asked"):
        project.teach(sheet.assign(item_id="t0"))
    assert project.status()["checks"] == {"yes": 0, "no": 0, "unsure": 0, "out": 5}
    project.rename_tag(sheet["tag"][0], "renamed")
    project.teach(sheet.drop(columns="question"), sheet)
    assert project.status()["checks"]["out"] == 0


def test_a_yes_rules_out_the_rest_of_its_group_and_a_no_does_not_outlast_a_merge():
    pool, truth = moody_tickets(200)
    project = LabellingProject.create("moods", pool, labels=[*TAGS, *MOODS], groups=GROUPS)
    project.teach(dict(list(truth.items())[:30]))
    sheet = project.check(150)
    moods, bugs = sheet[sheet["tag"].isin(list(MOODS))], sheet[sheet["tag"] == "bug"]
    project.teach(moods.assign(labels="yes"), bugs.assign(labels="no"))
    table = project.predict().set_index("item_id")
    assert (table.loc[moods["item_id"], [f"p_{mood}" for mood in MOODS]].max(axis=1) == 1).all()
    assert (table.loc[bugs["item_id"], "p_bug"] == 0).all()
    project.merge_tags(["bug", "billing"], into="bug")
    assert (project.predict().set_index("item_id").loc[bugs["item_id"], "p_bug"] > 0).all()


def test_checks_that_are_out_outlast_a_restore(project):
    sheet = filled(project.check(20))
    Path("p/project.sqlite").write_bytes(b"damaged")
    assert sum(LabellingProject.restore("p").teach(sheet).checks.values()) == 20


def test_an_old_sheet_undoes_no_correction_and_people_who_disagree_settle_nothing(project):
    sheet = project.check(3).assign(labels="yes")
    first, second, third = zip(sheet["item_id"], sheet["tag"], strict=True)
    project.teach(sheet, by="ann")
    project.teach(sheet[:1].assign(labels="no"), by="ann")
    assert project.teach(sheet[1:2].assign(labels="no"), by="bob").disputed_checks == [second[0]]
    assert project.teach(sheet, by="ann").outdated == [first[0], second[0]]
    assert project.status()["checks"] == {"yes": 1, "no": 1, "unsure": 1, "out": 0}
    assert pairs_in(project.predict(precision=0.8)) & {first, second, third} == {third}
    project.teach(sheet, override=True)
    assert project.status()["checks"]["yes"] == 3


def test_a_sheet_that_has_lost_its_tags_is_no_answers_and_one_of_a_tag_that_is_gone_still_teaches(project):
    project.merge_tags(["bug", "billing"], into="trouble")
    sheet = project.check(40).assign(labels="?")
    project.undo_tag_change()
    with pytest.raises(InputError, match="Keep their column check or tag"):
        project.teach(sheet[["item_id", "labels"]])
    with pytest.raises(InputError, match="not 'x'"):
        project.teach(sheet.assign(labels="x"))
    n_gone = (sheet["tag"] == "trouble").sum()
    assert project.teach(sheet).checks == {"yes": 0, "no": 0, "unsure": 40 - n_gone, "blank": n_gone}
    assert project.teach(sheet[["item_id", "check", "labels"]].assign(labels="y")).checks["yes"] == 40 - n_gone > 0
    assert (project.status()["labelled"], project.status()["checks"]["out"]) == (25, 0)


def test_no_checks_are_advised_that_could_not_pay(project):
    assert project.predict(precision=0.999).attrs["outlook"]["more_checks"] == 0
    project.teach(filled(project.check(2000, precision=0.999, to_check=True)))
    outlook = project.predict(precision=0.9).attrs["outlook"]
    assert outlook["more_checks"] == 0
    assert "90% confidence" not in outlook["in_words"]
    project.teach({item: TRUTH[item] for item in project.audit(30)["item_id"]})
    assert "judged every tag" in project.status()["audit"]["scope"]["limits"]
