"""The analysis table, the codebook, and agreement in a project."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from problems import TAGS, tickets

from b2m_torch import DataWarning, InputError, LabellingProject
from b2m_torch.cli import main
from b2m_torch.evaluation.sample import NEVER, Sample
from b2m_torch.labelling.analysing.codebooks import _public

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
MARKUP = "<script>alert(1)</script>"
POOL, TRUTH = tickets(200)
POOL = POOL.assign(
    age=[str(20 + n % 50) if n else "" for n in range(200)],
    branch=[f"{n % 20:03}" for n in range(200)],
    sent=pd.date_range("2025-01-01", periods=200).strftime("%d.%m.%Y"),
    member=["yes", "no"] * 100,
    bug="secret",
)


def answer(project, items, **options):
    items = list(items["item_id"] if isinstance(items, pd.DataFrame) else items)
    project.teach({item: TRUTH[item] for item in items}, **options)
    return items


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """30 answers, and an audit of 60."""
    folder = tmp_path_factory.mktemp("made")
    project = LabellingProject.create(folder, POOL, labels=TAGS, text_column="text", label_column="")
    answer(project, POOL["id"][:30], by="first")
    before = project.analysis_table().set_index("item_id")
    return folder, before, answer(project, project.audit(60), by="first")


@pytest.fixture
def project(made):
    return LabellingProject(shutil.copytree(made[0], Path("p")))


def test_every_rows_expected_weight_is_one():
    """Of 100 rows, 10 were known. After 30 draws a hunt takes what is left of the next 40, and 15 more are drawn."""
    generator, weights = np.random.default_rng(0), []
    for _ in range(400):
        first, rest = np.split(generator.permutation(np.arange(10, 100)), [30])
        drawn = np.append(first, rest[rest >= 50][:15])
        until = np.repeat([NEVER, 29, 99], [10, 40, 50])
        until[drawn] = range(45)
        weights.append(Sample.of(drawn, np.arange(45), until, np.zeros(100, bool)).answer_weights)
    assert [kind.mean() for kind in np.split(np.mean(weights, 0), [10, 50])] == pytest.approx([1, 1, 1], abs=0.02)


def test_an_audit_adds_its_answers_and_leaves_the_models_figures(project, made):
    _, before, drawn = made
    table = project.analysis_table().set_index("item_id")
    pd.testing.assert_frame_equal(table.filter(like="model_"), before.filter(like="model_"))
    assert table["audit_bug"].dropna().to_dict() == {item: "bug" in TRUTH[item] for item in drawn}
    assert table["audit_chance"].tolist() == pytest.approx([0] * 30 + [60 / 170] * 170)
    assert table["answer_weight"].tolist() == pytest.approx([1] * 30 + list(table.index[30:].isin(drawn) * 170 / 60))
    tagged = project.predict().set_index("item_id")
    assert table["bug"].tolist() == tagged["tags"].str.contains("bug").tolist()
    is_open = table["answer_bug"].isna()
    assert table["model_bug"][is_open].tolist() == pytest.approx(tagged["p_bug"][is_open].tolist(), abs=1e-3)


def test_a_learned_items_figure_does_not_echo_its_answer(project, made):
    learned = made[1][:30]
    echoed = project.tagger().predict_proba(POOL[:30])[:, TAGS.index("bug")]
    assert (learned["model_bug"] - learned["bug"]).abs().mean() > 1.5 * (echoed - learned["bug"]).abs().mean()


def test_each_kind_of_row_after_a_hunt_an_extension_and_new_items(project, made):
    hunted = answer(project, project.next(20, tag="bug"))
    assert not project.analysis_table().set_index("item_id")["answer_weight"][hunted].any()
    more = project.audit(20)
    unsure, *rest = more["item_id"]
    answer(project, rest)
    project.teach(more[:1].assign(labels="bug?"))
    project.add_items(POOL[:2].assign(id=["copy", "new"], text=[POOL["text"][0], "a new crash"]))
    project.remove_items(["t1"])
    with pytest.warns(DataWarning, match="2 rows have an answer_weight, but lack an answer"):
        table = project.analysis_table().set_index("item_id")
    early, full = 60 / 170, 1 - (110 / 170) * (70 / 90)
    rows = {
        made[2][0]: (full, 1 / full),
        unsure: (full, 1 / full),
        hunted[0]: (early, (1 - early / full) / (1 - early)),
        "copy": (0, 1),
        "new": (0, 1),
    }
    assert table.loc[list(rows), ["audit_chance", "answer_weight"]].to_numpy() == pytest.approx(
        np.array([*rows.values()])
    )
    assert table.loc[list(rows), "audit_bug"].notna().tolist() == [True, False, False, False, False]
    assert table.loc[list(rows), "answer_bug"].notna().tolist() == [True, False, True, True, False]
    assert "t1" not in table.index


def test_late_tags_have_no_audit_and_names_never_clash(project):
    project.add_tags(["chance", "model_bug"])
    with pytest.warns(DataWarning, match="yet to be asked"):
        table = project.analysis_table()
    assert table[["audit_chance (tag)", "audit_model_bug (tag)"]].isna().all(axis=None)
    assert table.shape[1] == POOL.shape[1] + 2 + 4 * 6
    assert (table["bug (item)"][0], table["audit_chance"].max()) == ("secret", pytest.approx(60 / 170))


def test_files_keep_the_types_and_may_be_written_again(project):
    readers = {
        "t.parquet": pd.read_parquet,
        "t.xlsx": lambda path: pd.read_excel(path, dtype=object),
        "t.sav": lambda path: pyreadstat.read_sav(path, dates_as_pandas_datetime=True)[0],
        "t.csv": lambda path: pd.read_csv(path, dtype={"branch": str}, parse_dates=["sent"]),
    }
    for name, read in readers.items():
        table = project.analysis_table(name)
        found = read(name)
        assert found.loc[1, ["age", "branch", "sent", "member"]].tolist() == [21, "001", pd.Timestamp("2025-01-02"), 0]
        assert pd.isna(found["age"][0])
        np.testing.assert_equal(found["audit_bug"].to_numpy(float), table["audit_bug"].to_numpy())
    assert pyreadstat.read_sav("t.sav")[1].column_names_to_labels["shipping_late"] == "shipping, late"
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["analysis-table", "p", "--out", "t.sav"])
    POOL.to_csv("pool.csv", index=False)
    for write in (project.analysis_table, project.codebook):
        with pytest.raises(InputError, match="pool"):
            write("pool.csv")


def test_the_codebook_has_the_figures_of_the_status_and_names_a_careless_person(project, capsys):
    answer(project, POOL["id"][:30], by="second")
    project.teach({item: sorted({*TRUTH[item]} ^ {"bug"}) for item in POOL["id"][:20]}, by=MARKUP)
    project.describe_tag("bug", MARKUP)
    project.add_guesses(pd.DataFrame({"id": ["t100", "t101"], "guess": ["bug", "billing"]}))
    status, book = project.status(), project.codebook("book.html")
    assert status["agreement"]["stand_out"] == [MARKUP]
    for row in book.itertuples():
        figures = status["audit"]["tags"][row.tag]
        assert (row.recall, row.precision_low) == (figures["recall"]["value"], figures["precision"]["low"])
        assert row.agreement == status["agreement"]["tags"][row.tag]["alpha"]
        assert row.examples.count("tagged by a person") == 3
    assert book["count"].tolist() == project.analysis_table()[TAGS].sum().tolist()
    for words in ("3 people tagged 90 items", "30 of these", "60 are an audit", "2 items from a table", "20 (67%)"):
        assert words in book.attrs["method"]
    page = Path("book.html").read_text(encoding="utf-8")
    assert "clearly more often" in page
    assert "<script" not in page
    assert "secret" not in page
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["status", "p"])
    assert f"{MARKUP} differs from the others" in capsys.readouterr().out


def test_a_codebook_leaves_blank_what_was_not_measured_and_quotes_a_long_text_by_its_passage(with_ids):
    padding = "Nothing else happened on that day. " * 6
    project = with_ids("a", "b", "c", labels=["refund", "crash"], texts=[f"{padding}I want a refund.", "crash", "hi"])
    project.teach({"a": ["refund"], "b": ["crash"]})
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["codebook", "p", "--out", "book.csv"])
    book = pd.read_csv("book.csv")
    assert book.filter(regex="agreement|precision|recall").isna().all(axis=None)
    quote = book["examples"][0].splitlines()[0]
    assert quote.endswith("I want a refund. (item a, tagged by a person, passage chosen by the model)")
    assert padding not in quote


def test_the_method_names_no_server_and_no_folder():
    names = ["big at http://10.0.0.1/v1, guidelines 12ab", "/home/me/encoder", r"C:\me\encoder", "maker/encoder"]
    assert list(map(_public, names)) == ["big", "encoder", "encoder", "maker/encoder"]


def test_shares_say_so_if_a_careless_person_alone_answered_the_audit(project):
    answer(project, POOL["id"][:30], by="second")
    project.teach({item: sorted({*TRUTH[item]} ^ {"bug"}) for item in POOL["id"][:20]}, by="third")
    audited = project.audit(20)["item_id"]
    answer(project, audited, by="third")
    with pytest.warns(DataWarning, match="'third' differs .* alone answered 20 "):
        project.shares()
    answer(project, audited, by="second")
    with warnings.catch_warnings(record=True, action="always") as notes:
        project.shares()
    assert not any("alone answered" in str(own.message) for own in notes)
