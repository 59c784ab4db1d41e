"""From a heap of texts to a report."""

import base64
import io
import re
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import TAGS, WORDS, tickets

from b2m_torch import LLM, DataWarning, InputError, LabellingProject, load

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
ITEMS, TRUTH = tickets(500)
ITEMS = ITEMS.assign(
    sent=pd.date_range("2025-01-01", periods=500, freq="7h").astype(str),
    channel=["mail", "=chat"] * 250,
    secret=["hush-hush", "x"] * 250,
)
Y = np.array([np.isin(TAGS, own) for own in TRUTH.values()])


def best_f1(themes, y, ids=ITEMS["id"]):
    members = np.column_stack([ids.isin(own) for own in themes["item_ids"]]) * 1
    return 2 * (y.T @ members) / (y.sum(0)[:, None] + members.sum(0))


@pytest.fixture
def bare(tmp_path):
    return LabellingProject.create(tmp_path / "bare", ITEMS, text_column="text")


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    project = LabellingProject.create(
        tmp_path_factory.mktemp("tagged"), ITEMS, labels=TAGS, text_column="text", ignore_columns="secret"
    )
    project.teach(dict(list(TRUTH.items())[:25]))
    return project.folder


@pytest.fixture
def project(template, tmp_path):
    return LabellingProject(shutil.copytree(template, tmp_path / "project"))


def audit(project, n=100):
    project.teach({item: TRUTH[item] for item in project.audit(n)["item_id"]})


def test_a_project_with_no_tags_says_what_it_lacks(bare):
    assert (bare.status()["tags"], len(bare.tags()), len(bare.history()), len(bare.export())) == ({}, 0, 0, 0)
    assert bare.add_items(pd.DataFrame({"id": ["more"], "text": ["one more"]})) == 1
    for call in (
        bare.next,
        bare.audit,
        bare.predict,
        bare.shares,
        bare.tagger,
        lambda: bare.teach({"t0": []}),
        lambda: bare.drift(["a"] * 20),
        lambda: bare.explain("t0"),
    ):
        with pytest.raises(InputError, match="no tags yet"):
            call()
    bare.add_tags(["bug"])
    assert len(bare.next(3)) == 3


@pytest.mark.parametrize("script", ["latin", "han"])
def test_themes_overlap_have_their_words_for_names_and_need_no_spaces(tmp_path, script):
    words = sorted({*" ".join(ITEMS["text"]).split()})
    written = {
        word: word if script == "latin" else chr(0x4E00 + 2 * n) + chr(0x4E01 + 2 * n) for n, word in enumerate(words)
    }
    texts = [(" " * (script == "latin")).join(map(written.get, text.split())) for text in ITEMS["text"]]
    themes = LabellingProject.create(tmp_path, ITEMS[["id"]].assign(text=texts)).themes(20)
    assert list(themes) == ["theme", "description", "share", "item_ids"]
    assert themes["theme"].is_unique
    np.testing.assert_allclose(themes["share"], themes["item_ids"].map(len) / 500)
    for tag, f1 in zip(TAGS, best_f1(themes, Y), strict=True):
        assert f1.max() > 0.55
        assert any(written[word] in themes["theme"].iloc[f1.argmax()] for word in WORDS[tag])


def test_a_kept_theme_is_a_hint_and_no_answer_and_is_not_proposed_again(bare, tmp_path):
    themes = bare.themes(20)
    (money, also), other = (list(np.argsort(-own)[:2]) for own in best_f1(themes, Y)[:2])
    chosen = themes.iloc[[money, also, other[0]]].assign(theme=["α", "Α", "β"], description="")
    assert bare.keep_themes(chosen) == ["α", "β"]
    assert (bare.status()["labelled"], len(bare.history())) == (0, 0)
    p = bare.predict()["p_α"]
    assert p[Y[:, 0]].mean() > 3 * p[~Y[:, 0]].mean()  # though its name says nothing
    bare.export(tmp_path / "tagger.pt")
    np.testing.assert_allclose(load(tmp_path / "tagger.pt").predict_proba(ITEMS)[:, 0], p, atol=1e-4)
    with pytest.raises(InputError, match="kept, dropped or replaced"):
        bare.keep_themes(chosen)
    dropped = themes.drop(chosen.index)[:1]
    bare.drop_themes(dropped["theme"].tolist())
    settled = np.column_stack([ITEMS["id"].isin(own) for own in pd.concat([chosen, dropped])["item_ids"]])
    assert best_f1(bare.themes(20), settled).max() < 0.56
    bare.undo_tag_change()
    assert bare.status()["tags"] == {}


def test_the_commands_go_through_a_table_that_is_edited(b2m):
    ITEMS.to_csv("items.csv", index=False)
    assert "0 tags" in b2m("init p --pool items.csv")[1]
    assert b2m("themes p -n 8 --out themes.xlsx")[0] == 0
    assert "there already" in b2m("themes p --out themes.xlsx")[2]
    pd.read_excel("themes.xlsx")[:3].assign(theme=["one", "two", "one"]).rename(columns=str.title).to_csv(
        "kept.csv", sep=";", index=False
    )
    assert b2m("themes p --keep kept.csv --drop 5,6")[1].startswith("Kept as tags: one; two")
    assert "model's belief" in b2m("shares p --by channel")[1]
    assert "Nothing shows" in b2m("drift p items.csv")[1]
    assert (b2m("report p")[0], "only the model" in Path("report.html").read_text()) == (0, True)


def test_an_llm_names_themes_and_a_bad_name_is_passed_over(bare, endpoint):
    names = ["Refunds", "refunds", "", "<b>" + "x" * 99]
    said = [{"id": n, "name": name, "description": "About money."} for n, name in enumerate(names, 1)]
    endpoint.fault = lambda _: {"items": lambda _: said}
    with pytest.warns(DataWarning, match="no usable name for 1"):
        themes = bare.themes(4, teacher=LLM(endpoint.url, model="m"))
    assert (themes["theme"].tolist()[:2], themes["description"].iloc[0]) == (["Refunds", "refunds 2"], "About money.")
    assert "hush" not in str(endpoint.requests)


def test_shares_have_intervals_only_where_the_audit_speaks(project):
    with pytest.warns(DataWarning, match="model's belief"):
        assert project.shares()["low"].isna().all()
    audit(project)
    shares = project.shares()
    assert (shares["tag"].tolist(), ((shares["low"] <= Y.mean(0)) & (Y.mean(0) <= shares["high"])).all()) == (
        TAGS,
        True,
    )
    project.add_items(tickets(40, seed=1)[0].assign(id=lambda own: "new" + own["id"], sent="2026-03-01"))
    project.add_tags(["late"])
    monthly = project.shares(by="month")
    assert list(monthly)[:5] == ["tag", "month", "share", "low", "high"]
    assert monthly["low"].isna().tolist() == ((monthly["month"] == "2026-03") | (monthly["tag"] == "late")).tolist()
    assert project.shares(by=["year", "channel"]).query("tag == 'bug'")["items"].sum() == 540


def test_drift_is_found_shown_and_said_unasked(project):
    like = [tickets(100, seed=seed)[0][["text"]] for seed in range(1, 9)]
    assert sum(project.drift(own)["differs"] for own in like) <= 1
    odd = like[0].assign(id=[f"n{n}" for n in range(100)])
    odd.loc[:9, "text"] = [f"hello my orchid is wilting since {word}" for word in ITEMS["text"].str.split().str[0][:10]]
    result = project.drift(odd)
    assert result["differs"] is True
    assert {own["item_id"] for own in result["most_unlike"][:8]} <= set(odd["id"][:10])
    with warnings.catch_warnings(record=True, action="always") as caught:
        project.predict(like[1]), project.predict(odd), project.add_items(odd)
    assert sum("differ from" in str(own.message) for own in caught) == 2


def test_the_report_keeps_text_as_text_and_has_its_tables(project, tmp_path):
    evil = '<script>alert("x")</script>'
    project.rename_tag("bug", f"={evil}")
    project.add_items(
        pd.DataFrame({"id": ["evil"], "text": [f"{evil} crash error frozen broken"], "labels": [f"={evil}"]})
    )
    audit(project)
    project.report(tmp_path / "report.html", title=evil)
    page = (tmp_path / "report.html").read_text()
    assert not re.search("<script|hush|https?:", page)
    assert all(words in page for words in ("&lt;script&gt;", "By <bdi>month", "By <bdi>channel", "drawn at random"))
    tables = {
        name: pd.read_csv(io.BytesIO(base64.b64decode(own)))
        for name, own in re.findall('download="(.*?).csv" href="data:text/csv;base64,(.*?)"', page)
    }
    np.testing.assert_allclose(tables["shares by month"]["high"], project.shares("month")["high"], atol=1e-4)
    assert {f"'={evil}", "'=chat"} <= set(tables["shares by channel"].to_numpy().ravel())


def test_themes_of_embeddings_become_tags_too(tmp_path):
    x = Y @ np.random.default_rng(0).normal(size=(4, 30)) + np.random.default_rng(1).normal(0, 0.3, (500, 30))
    project = LabellingProject.create(tmp_path, x)
    themes = project.themes(6)
    (name,) = project.keep_themes(themes[:1])
    p = project.predict().set_index("item_id")[f"p_{name}"]
    assert p[themes["item_ids"].iloc[0]].mean() > 2 * p.drop(themes["item_ids"].iloc[0]).mean()
    project.report(tmp_path / "report.html")


def dated_project(folder, **columns):
    project = LabellingProject.create(folder, ITEMS[["id", "text"]].assign(**columns), labels=TAGS, text_column="text")
    project.teach(dict(list(TRUTH.items())[:25]))
    return project


def test_the_report_says_whose_dates_it_took_and_counts_those_that_do_not_fit(tmp_path):
    created = pd.date_range("2025-01-01", periods=500, freq="7h")
    closed = ["05/21/2025", "<b>soon", *created[2:].strftime("%d/%m/%Y")]
    project = dated_project(tmp_path / "project", closed_at=closed, created_at=created.astype(str))
    with pytest.warns(DataWarning) as notes:
        project.report(out := tmp_path / "report.html")
    said = " ".join(str(own.message) for own in notes)
    assert "Each of 'closed_at', 'created_at' has dates, and the report takes 'closed_at'" in said
    assert "from the column <strong><bdi>closed_at" in out.read_text()
    for words in (said, out.read_text()):
        assert re.search("from 2 cells of .*day first.*05/21/2025", words)

    audit(project)
    project.remove_items(ITEMS["id"][:1].tolist())
    project.report(out, by="quarter", date_column="closed_at")
    assert re.search("from 1 cell of .*&lt;b&gt;soon", out.read_text())

    project.report(out, date_column="created_at")
    assert "from the column <strong><bdi>created_at" in out.read_text()
    assert "could be read" not in out.read_text()


def test_the_report_has_years_for_years_and_ratings_in_their_order(tmp_path):
    ratings = [str(1 + n % 10) for n in range(400)] + ["10"] * 100
    project = dated_project(tmp_path / "project", published=["2021", "2022", "2023", "2024"] * 125, rating=ratings)
    project.report(out := tmp_path / "report.html", date_column="published")
    assert "By <bdi>year" in out.read_text()
    section = out.read_text().partition("By <bdi>rating")[2]
    assert re.findall(r"<bdi>([^<]+)</bdi></strong><br>", section) == [f"{n} to {n + 1}" for n in range(1, 11, 2)]
    project.report(out, date_column="rating")
    assert "No year could be read from 500 cells" in out.read_text()


def test_a_report_has_what_was_chosen_and_is_weighted_throughout(tmp_path, b2m):
    project = dated_project(Path("p"), sent=ITEMS["sent"], channel=ITEMS["channel"], weight=1 + 3 * Y[:, 0])
    audit(project)
    with pytest.warns(DataWarning, match="'weight' has a survey's weights, it is not used"):
        project.report(out := Path("report.html"), quotes=0)
    assert [words in out.read_text() for words in ("it is not used", "By <bdi>weight", "<blockq")] == [1, 0, 0]

    assert b2m(f"report p --weights weight --period none --tag {TAGS[0]} --quotes 1 --summary <i>Mine")[0] == 0
    page = out.read_text()
    shares = project.shares(weights="weight")["share"], project.shares("channel", weights="weight")["share"]
    assert re.search(
        f"&lt;i&gt;Mine.*What we found.*{shares[0][0]:.0%}.*By <bdi>channel.*{shares[1][0]:.0%}", page, re.S
    )
    assert "weighted by the column" in page
    assert not any(words in page for words in ("it is not used", "The dates are from", f"<bdi>{TAGS[1]}"))

    (quote,) = re.findall("<blockquote[^>]*>(.*?) <small>", page)
    project.report(out, tags=TAGS[0], not_quoted=ITEMS["id"][ITEMS["text"] == quote], by=[], period="quarter")
    assert re.findall("<h2>By <bdi>(.*?)<", out.read_text()) == ["quarter"]
    assert f">{quote} <small>" not in out.read_text()
    for wrong in ({"tags": []}, {"tags": "nothing"}, {"period": "day"}, {"quotes": -1}, {"not_quoted": "nobody"}):
        with pytest.raises(InputError):
            project.report(out, **wrong)
