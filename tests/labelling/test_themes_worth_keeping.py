"""What is set aside from themes, how they are named, and what a kept one brings to its tag."""

import random

import numpy as np
import pandas as pd
import pytest

from b2m_torch import DataWarning, InputError, LabellingProject, load
from b2m_torch.analysis.boilerplate import boilerplate_spans
from b2m_torch.analysis.non_answers import are_non_answers
from b2m_torch.analysis.sifting import sift
from b2m_torch.analysis.terms import without_words
from b2m_torch.analysis.theme_names import phrases_for

NON_ANSWERS = [
    "No comment",
    "n/a",
    "N.A.",
    "-",
    " ",
    "Nothing really.",
    "I don’t know",
    "Keine Ahnung",
    "no sé",
    "特になし",
]
ANSWERS = ["price", "too expensive", "no parking", "nothing works", "not sure how to pay", "👍", "+", "5", "good", "贵"]
DISCLAIMER = "This message is confidential and for the addressee alone.\nIf you got it in error, please delete it."
AWAY = "I am out of the office until {}. Your message will not be forwarded, so for anything urgent please call the front desk on 0{}."  # noqa: E501
DAYS = [f"{day} in {month}" for day in ("Monday", "Tuesday", "Friday") for month in ("May", "June", "July", "March")]
TOPICS = ["the waiting time at Acme was {}", "my delivery driver seemed {}", "{} Acme car park", "Too expensive"]
WORDS = ["bad", "awful", "fine", "odd", "poor", "great", "strange", "decent"]


def survey():
    draw = random.Random(0)
    texts = [topic.format(draw.choice(WORDS)) for topic in TOPICS * 44]
    texts[:60] = [f"{text}\n{DISCLAIMER}" for text in texts[:60]]
    texts += [AWAY.format(day, n) for n, day in enumerate(DAYS * 2)] + NON_ANSWERS * 10
    return pd.DataFrame({"id": [f"r{n}" for n in range(len(texts))], "text": texts})


ITEMS = survey()


def rows_of(ids):
    return sorted(int(own[1:]) for own in ids)


def test_only_what_declines_to_answer_is_a_non_answer():
    assert all(
        are_non_answers([*NON_ANSWERS, "Не знаю", "Rien à signaler", "없음", "わかりません", "weiß nicht", "???"])
    )
    assert not any(are_non_answers(ANSWERS * 50))
    assert are_non_answers(["No", "no.", "price"]) == [True, True, False]
    assert are_non_answers(["No", "no.", "Yes"]) == [False] * 3


def test_each_of_several_answers_is_judged_and_a_signature_is_no_answer():
    signed = [f"{text}\nKind regards,\n{name}\nAcme Ltd" for text, name in zip(["price"] * 6, WORDS, strict=False)]
    sifted = sift(["n/a\nprice", "n/a\n-", *["None\n\nSent from my iPhone"] * 5, *signed])
    assert sifted.is_non_answer.tolist() == [False] + [True] * 6 + [False] * 6
    assert (sifted.texts[0], sifted.texts[-1]) == ("price", "price\ngreat")


def test_a_shared_clause_in_a_long_text_and_a_collection_of_fixed_wordings_are_no_boilerplate():
    texts = [f"On {word}. {DISCLAIMER} Signed, {word}." for word in WORDS]
    assert all(boilerplate_spans(texts))
    assert not any(boilerplate_spans(texts, only_at_the_ends=True))
    assert all(boilerplate_spans([f"On {word}. {DISCLAIMER}" for word in WORDS], only_at_the_ends=True))
    assert not any(boilerplate_spans([DISCLAIMER] * 8 + WORDS[:3]))


def test_a_name_is_a_whole_phrase_from_one_clause():
    texts = [f"One, at 9 p.m.: the standing order, {word}" for word in WORDS] + [f"the {word}" for word in WORDS]
    (phrases,) = phrases_for(texts, np.arange(16)[:, None] < 8)
    assert phrases == ["standing order"]


def test_stop_words_go_as_whole_words():
    (left,) = without_words(["ACME’s acmeist c c++ Help  desk help 价格贵"], ["Acme", "c", "help desk", "价格"])
    assert left == ", acmeist , c++ , help ,贵"


@pytest.mark.parametrize("has_encoder", [False, True])
def test_non_answers_and_boilerplate_are_counted_and_make_no_theme(tmp_path, request, has_encoder):
    encoder = str(request.getfixturevalue("tiny_encoder")) if has_encoder else None
    project = LabellingProject.create(tmp_path, ITEMS, text_column="text", encoder=encoder)
    with pytest.warns(DataWarning, match=r"'no answer' \(100 of the items\)"):
        themes = project.themes(4)
    aside = project.themes_set_aside().set_index("theme")["item_ids"].map(rows_of).to_dict()
    assert aside == {
        "repeated: this message is confidential and for": list(range(60)),
        "repeated: your message will not be forwarded": list(range(176, 200)),
        "no answer": list(range(200, 300)),
        "only boilerplate": list(range(176, 200)),
        "some boilerplate": list(range(60)),
    }
    found = dict(zip(themes["theme"], themes["item_ids"].map(rows_of), strict=True))
    assert max(map(max, found.values())) < 176
    assert found["too expensive"] == list(range(3, 176, 4))
    assert all(name in ITEMS["text"][rows[0]].lower() for name, rows in found.items())
    assert not themes["description"].str.contains("confidential|delete|office|comment").any()

    assert project.keep_themes(["no answer", "too expensive"]) == ["no answer", "too expensive"]
    p = project.predict()["p_no answer"].to_numpy()
    is_worded = ITEMS["text"].str.strip().ne("").to_numpy()
    assert p[200:][is_worded[200:]].mean() > 3 * p[:200].mean()
    project.export(tmp_path / "tagger.pt")
    np.testing.assert_allclose(load(tmp_path / "tagger.pt").predict_proba(ITEMS)[:, 0], p, atol=1e-3)


def test_a_survey_of_nothing_but_non_answers_has_no_themes(tmp_path):
    project = LabellingProject.create(tmp_path, ITEMS[200:], text_column="text")
    assert project.themes().empty
    assert project.themes_set_aside()["share"].tolist() == [1]


def test_stop_words_name_nothing(b2m):
    ITEMS.to_csv("items.csv", index=False)
    project = LabellingProject.create("p", "items.csv", text_column="text")
    assert "acme" in project.themes(4).to_csv()
    assert "acme" not in project.themes(4, stop_words=["Acme"]).to_csv()
    _, out, notes = b2m("themes p -n 4 --stop-words ACME,driver")
    assert ("acme" in out, "driver" in out, "car park" in out, "no answer" in notes) == (False, False, True, True)
    with pytest.raises(InputError, match="must be words"):
        project.themes(stop_words=[1])


def test_a_name_with_a_dot_is_no_file(b2m):
    LabellingProject.create("p", ["asp.net", "price", "n/a"] * 10).themes(2)
    assert b2m("themes p --keep 'no answer,asp.net'")[1].startswith("Kept as tags: no answer; asp.net")


def test_a_list_of_words_is_a_hint_and_no_description(tmp_path):
    project = LabellingProject.create(tmp_path, ITEMS, text_column="text")
    themes = project.themes(4)[:2].assign(theme=["α", "β"])
    words = themes["description"].iloc[0]
    project.keep_themes(themes.assign(description=[words, "As we wrote it"]))
    snapshot = project._snapshot()
    assert words.startswith("Has words like")
    assert snapshot.scheme.descriptions == {"α": "", "β": "As we wrote it"}
    assert snapshot.features.featuriser.tags == {"α": words, "β": "As we wrote it"}


def test_a_letter_that_many_have_sent_can_be_seen_counted_and_kept_on_its_own(b2m):
    letter = "Please keep the town library open on Sundays. Many of our children have nowhere else to read in peace."
    copies = [letter] * 6 + [f"Dear mayor.\n{letter}\nIt is {word}.\n{DISCLAIMER}" for word in WORDS]
    texts = copies + ITEMS["text"][50:80].tolist() + [AWAY.format(day, 1) for day in DAYS[:6]]
    project = LabellingProject.create("p", pd.DataFrame({"id": [f"r{n}" for n in range(50)], "text": texts}))
    name = "repeated: many of our children have nowhere"
    (line,) = [line for line in b2m("themes p -n 3")[1].splitlines() if name in line]
    assert "28.0%" in line
    aside = project.themes_set_aside().set_index("theme")["item_ids"].map(rows_of)
    assert aside[name] == list(range(14))
    assert project.keep_themes({name: "library"}) == ["library"]
    p = project.predict()["p_library"].to_numpy()
    assert p[:14].min() > p[14:].max()
