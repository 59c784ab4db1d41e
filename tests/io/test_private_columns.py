"""Only the main text and its title leave, unless the user names more."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import TAGS, tickets

from b2m_torch import LLM, DataWarning, LabellingProject, Tagger, load, read_dataset
from b2m_torch.items.choosing import choose_layout
from b2m_torch.items.label_columns import Answered
from b2m_torch.items.layout import Columns
from b2m_torch.items.sources import read_source
from b2m_torch.labelling.store.database import transaction

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
STORED = Path(__file__).parent.parent / "stored"
POOL, TRUTH = tickets(60)
ROWS = range(60)
SURNAMES = [f"Qz{chr(97 + row // 26)}{chr(97 + row % 26)}" for row in ROWS]
PRIVATE = {
    "customer": [f"Anna {name}" for name in SURNAMES],
    "Name": [name.lower() for name in SURNAMES],
    "Kunde": [f"Dr Anna Maria {name}" for name in SURNAMES],
    "iban": [f"DE89 3704 0044 0532 01{row:02} 00" for row in ROWS],
    "address": [f"{row} rue de la {name}, 75002 Paris" for row, name in zip(ROWS, SURNAMES, strict=True)],
    "ship to": [
        f"Flat {row}, 12 {SURNAMES[row]} Street, Upper Springfield, Illinois 62704, United States" for row in ROWS
    ],
    "reach me": [f"+44 20 7946 {row:04}" for row in ROWS],
    "contract": [str(48_200_000 + 997 * row) for row in ROWS],
    "called": [f"{row % 28 + 1}. Mai 2024, {row // 5}.{row:02} Uhr" for row in ROWS],
}
NOTES = [f"the agent rang {name} and agreed to look into it" for name in SURNAMES]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def layout_of(project):
    with transaction(project.folder) as store:
        return store.layout()


def learned_from(pool, **options):
    chosen = layout_of(LabellingProject.create("p", pool, labels=TAGS, **options)).chosen
    return [*chosen.texts, *chosen.features]


@pytest.mark.parametrize("n_rows", [12, 60])
@pytest.mark.parametrize("main", ["text", "What went wrong?"])
def test_short_values_that_differ_from_row_to_row_are_not_learned_from(main, n_rows):
    pool = POOL.rename(columns={"text": main}).assign(
        **PRIVATE, channel=["mail", "chat"] * 30, amount=np.arange(60) * 7.5
    )
    assert learned_from(pool[:n_rows]) == [main, "channel", "amount"]


def test_a_data_set_leaves_them_out_too():
    POOL.assign(**PRIVATE, labels="bug").to_csv("set.csv", index=False)
    assert [own["name"] for own in read_dataset("set.csv").schema["columns"]] == ["text"]


@pytest.mark.parametrize("main", ["comment", "Subject", "Feedback"])
def test_an_address_that_is_longer_than_the_text_is_not_the_main_one(main):
    pool = pd.DataFrame({"ship to": PRIVATE["ship to"], main: [f"late again, {name.lower()}" for name in SURNAMES]})
    assert learned_from(pool) == [main]


def test_names_alone_are_the_items():
    assert learned_from(pd.DataFrame({"name": PRIVATE["customer"]})) == ["name"]


def test_nothing_but_the_main_text_and_its_title_is_sent_or_quoted(endpoint):
    pool = POOL.assign(**PRIVATE, notes=NOTES, subject=[f"Case {row}" for row in ROWS])
    project = LabellingProject.create("p", pool, labels=TAGS)
    assert layout_of(project).text_columns == ["text", "notes", "subject"]
    project.teach({item: TRUTH[item] for item in [*POOL["id"][:10]]})
    project.teach({item: TRUTH[item] for item in project.audit(30)["item_id"]})
    llm = LLM(endpoint.url, model="any", n_nearest=3)
    assert project.size_of_asking(llm)["columns"] == ["text", "subject"]
    with pytest.warns(DataWarning, match="gets only 'text', 'subject'"):
        project.ask(llm, 20)
    assert set(endpoint.texts) <= set(pool["text"] + "\n" + pool["subject"])
    project.verdict(llm)
    project.predict(teacher=llm, share=1)
    project.predict(pool.assign(text=pool["text"] + " now"), teacher=llm, share=0.5)
    project.themes(5, teacher=llm)
    project.export("tagger.pt")
    load("tagger.pt").predict(pool.assign(text=pool["text"] + " soon"), teacher=llm, share=0.5)
    project.report("report.html")
    for content in (json.dumps(endpoint.requests), Path("report.html").read_text()):
        assert "Case " in content
        assert not any(word in content.lower() for word in ("qza", "qzb", "de89", "agent", "7946"))


def test_a_column_that_is_named_goes(endpoint):
    project = LabellingProject.create("p", POOL.assign(**PRIVATE), labels=TAGS, text_column=["text", "customer"])
    project.ask(LLM(endpoint.url, model="any"), 5)
    assert [text.split("\n")[1][:4] for text in endpoint.texts] == ["Anna"] * 5


def test_beside_embeddings_the_main_text_still_goes():
    vectors = np.random.default_rng(0).random((60, 4)).tolist()
    pool = POOL.rename(columns={"text": "complaint"}).assign(vector=vectors, notes=[own[:24] for own in NOTES])
    seen = []
    tagger = Tagger(TAGS).fit(pool[:20], list(TRUTH.values())[:20])
    tagger.predict(pool[20:], teacher=lambda texts, tags: [seen.append(text) or [] for text in texts], share=0.5)
    assert len(seen) == 20
    assert set(seen) <= set(POOL["text"])


def test_a_released_project_whose_columns_were_guessed_keeps_them_to_itself(endpoint):
    project = LabellingProject(shutil.copytree(STORED / "project_3_guessed", "p"))
    assert layout_of(project).text_columns == ["comment", "notes"]
    assert project.status()["labelled"] == 10
    assert {"customer", "iban", "address"} <= set(project.next(3))
    project.ask(LLM(endpoint.url, model="any"), 20)
    assert len(endpoint.texts) == 20
    assert set(endpoint.texts) <= set(POOL["text"])


def test_the_history_of_label_studio_is_not_learned_from():
    result = [{"result": [{"from_name": "tags", "value": {"choices": own}}]} for own in TRUTH.values()]
    export = POOL.assign(
        annotation_id=ROWS,
        annotator=1,
        history=[json.dumps([own]) for own in result],
        lead_time=2.5,
        tags=[json.dumps({"choices": own}) for own in TRUTH.values()],
    )
    export.to_csv("export.csv", index=False)
    assert layout_of(LabellingProject.create("p", "export.csv", labels=TAGS)).columns == ["text"]


@pytest.mark.parametrize(
    "records",
    [
        {"submitdate": "2025-01-05 10:00:00", "lastpage": [1, 2] * 30, "startlanguage": "en", "seed": range(7, 427, 7)},
        {"Start time": "1/5/25 9:00:00", "Completion time": "1/5/25 9:05:00", "Name": ["Ann Lee", "Bo Li"] * 30},
    ],
    ids=["LimeSurvey", "Microsoft Forms"],
)
def test_a_survey_tools_records_are_no_features(records):
    assert learned_from(POOL.rename(columns={"text": "G01Q02"}).assign(**records)) == ["G01Q02"]


def test_whole_numbers_that_differ_are_ids_under_the_name_of_a_reference():
    numbers = [str(5000 + row) for row in ROWS]
    names = ["Ticket #", "Ticket no.", "Case number", "Ref", "order_nr", "Number of orders", "Atomic number"]
    table = read_source(POOL[["text"]].assign(**dict.fromkeys(names, numbers), Case=[1, 2, 3] * 20))
    layout = choose_layout(table, Columns(), Answered())
    assert layout.id_column == "Ticket #"
    assert layout.chosen.features == ["Number of orders", "Atomic number", "Case"]


def test_times_that_all_differ_are_no_ids():
    pool = POOL[["text"]].assign(
        sent=pd.date_range("2025-01-01", periods=60, freq="30h").strftime("%Y-%m-%dT%H:%M:%SZ")
    )
    project = LabellingProject.create("p", pool, labels=TAGS)
    assert project.shares(by="month")["month"].unique().tolist() == ["2025-01", "2025-02", "2025-03"]


@pytest.mark.parametrize("name", ["Agent notes", "internal_comment", "Bearbeitungsvermerk", "Your contact details"])
def test_notes_are_not_the_main_text_though_they_are_longer(name):
    options = ["a question about my bill, my contract or anything else to do with money", "something else"] * 30
    pool = pd.DataFrame({name: [own * 3 for own in NOTES], "Department": [own * 2 for own in options]})
    with pytest.warns(DataWarning, match="gets only 'Anliegen'"):
        LabellingProject.create("p", pool.assign(Anliegen=POOL["text"]), labels=TAGS)


def test_of_nested_records_only_the_text_goes():
    fields = [
        {"summary": f"Case {row}", "description": POOL["text"][row], "by": {"name": SURNAMES[row]}} for row in ROWS
    ]
    Path("issues.json").write_text(json.dumps({"issues": [{"fields": own} for own in fields]}))
    project = LabellingProject.create("p", "issues.json", labels=TAGS)
    assert layout_of(project).outgoing_columns == ["fields.summary", "fields.description"]


def test_a_report_splits_by_no_person_and_by_no_date_of_birth():
    days = pd.date_range("2025-01-01", periods=60, freq="2D").strftime("%y-%m-%d")
    pool = POOL.assign(
        born="1970-05-04", sent=days, agent=SURNAMES[:3] * 20, more=NOTES[:2] * 30, channel=["a", "b"] * 30
    )
    project = LabellingProject.create("p", pool, labels=TAGS)
    project.report("report.html")
    page = Path("report.html").read_text()
    assert [words in page for words in ("By <bdi>channel", "2025-Q2", "Qza", "1970-")] == [True, True, False, False]


def test_a_surveys_weight_is_not_learned_from_unless_it_is_named(tmp_path):
    survey = pd.DataFrame(
        {
            "text": [f"the parcel was late by {days} days" for days in range(6)],
            "weight": [0.5, 1.25, 2] * 2,
            "wt_final": [1, 2] * 3,
            "overweight": ["yes", "no"] * 3,
        }
    )

    def features(name, pool, **named):
        with transaction(LabellingProject.create(tmp_path / name, pool, labels=["late"], **named).folder) as store:
            assert "weight" in store.layout().columns
            return store.layout().chosen.features

    assert features("guessed", survey) == ["overweight"]
    assert features("named", survey, text_column="text", feature_columns="weight") == ["weight"]
    assert features("measurements", pd.DataFrame({"height": [1, 2, 2], "weight": [5, 9, 5]})) == ["height", "weight"]
