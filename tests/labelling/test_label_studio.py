import json
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from b2m_torch.errors import InputError

EXPECTED = {"t1": "billing; bug", "t2": "shipping, late", "t3": "none", "t5": "log in"}
EARLY, LATE = "2026-01-05T09:00:00.000000Z", "2026-01-06T09:00:00.000000Z"
FLAT = [
    {"item_id": "t1", "annotation_id": 1, "updated_at": EARLY, "tags": {"choices": ["bug", "billing"]}},
    {"item_id": "t2", "annotation_id": 2, "updated_at": EARLY, "tags": "shipping, late"},
    {"item_id": "t3", "annotation_id": 3, "updated_at": EARLY},
    {"item_id": "t4", "annotation_id": None},
    {"item_id": "t5", "annotation_id": 5, "updated_at": LATE, "tags": "log in"},
    {"item_id": "t5", "annotation_id": 4, "updated_at": EARLY, "tags": "bug"},
]


def annotation(*choices, time=EARLY, cancelled=False):
    result = [{"from_name": "tags", "to_name": "text", "type": "choices", "value": {"choices": choices}}]
    return {"completed_by": 1, "was_cancelled": cancelled, "updated_at": time, "result": result if choices else []}


def full_export():
    annotations = {
        "t1": [annotation("bug", "billing"), annotation(time=LATE, cancelled=True)],
        "t2": [annotation("shipping, late")],
        "t3": [annotation()],
        "t4": [],
        "t5": [annotation("log in", time=LATE), annotation("bug")],
        "t6": [annotation(cancelled=True)],
    }
    tasks = [{"id": 9, "data": {"item_id": item}, "annotations": made} for item, made in annotations.items()]
    return "export.json", json.dumps([task | {"predictions": [annotation("bug")]} for task in tasks])


def json_min_export():
    return "export.json", json.dumps(FLAT)


def csv_export():
    rows = [{key: json.dumps(cell) if isinstance(cell, dict) else cell for key, cell in row.items()} for row in FLAT]
    return "export.csv", pd.DataFrame(rows, dtype=object).to_csv(index=False)


@pytest.mark.parametrize("export", [full_export, json_min_export, csv_export])
def test_each_export_gives_the_newest_submitted_annotations(project, sheet, answers, export):
    name, content = export()
    with pytest.warns(UserWarning, match="disagree on 't5'"):
        project.teach(sheet(content, name))
    assert answers(project) == EXPECTED


def test_tasks_carry_the_suggestions_and_are_no_answers(project, truth, answers):
    project.teach(dict(list(truth.items())[:60]))
    batch = project.next(10, "batch.json")
    tasks = json.loads(Path("batch.json").read_text())
    assert [task["data"] for task in tasks] == batch[["text", "item_id"]].to_dict("records")
    for task, suggested in zip(tasks, batch["suggested"], strict=True):
        (prediction,) = task["predictions"]
        assert (prediction["model_version"], 0 < prediction["score"] < 1) == ("b2m", True)
        chosen = [tag for part in prediction["result"] for tag in part["value"]["choices"]]
        assert ("; ".join(chosen) or "none") == suggested
    assert len(project.teach("batch.json").blank) == 10
    assert len(answers(project)) == 60


def test_markup_in_tags_stays_text_in_the_configuration(with_ids):
    tags = ['"/><Header value="x', "R&D", "<b>"]
    with_ids("1", "2", labels=tags).next(1, "batch.json")
    view = ElementTree.parse("batch.config.xml").getroot()
    assert [choice.get("value") for choice in view.iter("Choice")] == tags
    assert {element.tag for element in view.iter()} == {"View", "Text", "Choices", "Choice"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"data": {"item_id": "t1"}', "cut off"),
        ('{"item_id": "t1"}', "list of tasks"),
        ('[{"data": {"text": "hello"}, "annotations": []}]', "one column item_id"),
        ('[{"data": {"item_id": "t1"}, "annotations": [{"id": 1}]}]', "Entry 1"),
        ('[{"data": {"item_id": "t1"}, "annotations": [{"result": [{"type": "labels", "value": {}}]}]}]', "no choices"),
        ('[{"item_id": "t1", "annotation_id": 1, "topic": "bug"}]', "must be named 'tags'"),
    ],
)
def test_another_kind_of_json_is_refused(project, sheet, content, message):
    with pytest.raises(InputError, match=message):
        project.teach(sheet(content, "export.json"))


def export_of(sheet, name, *annotations):
    return sheet(json.dumps([{"data": {"item_id": "t1"}, "annotations": annotations}]), name)


def test_the_next_days_export_does_not_undo_a_correction_but_a_new_annotation_does(project, sheet, answers):
    project.teach(export_of(sheet, "monday.json", annotation("bug")))
    project.teach(sheet("item_id,labels\nt1,billing\n"))
    assert project.teach(export_of(sheet, "tuesday.json", annotation("bug") | {"id": 7})).outdated == ["t1"]
    assert project.teach(export_of(sheet, "wednesday.json", annotation("bug", time=LATE))).changed == ["t1"]
    assert project.teach(export_of(sheet, "sunday.json", annotation("log in"))).outdated == ["t1"]


def test_a_taxonomy_is_read_the_ground_truth_wins_and_other_parts_are_named(project, sheet, answers):
    parts = [
        {"type": "taxonomy", "value": {"taxonomy": [["billing"], ["bug"]]}},
        {"from_name": "remark", "value": {"text": ["hm"]}},
    ]
    with pytest.warns(UserWarning, match="not read: 'remark'"):
        project.teach(
            export_of(sheet, "e.json", {"ground_truth": True, "result": parts}, annotation("log in", time=LATE))
        )
    assert answers(project) == {"t1": "billing; bug"}


def test_a_dollar_or_an_escape_in_a_tag_survives_the_round_trip(with_ids, sheet, answers):
    project = with_ids("t1", labels=["$5 plan", "a\x1b[1m"])
    project.next(1, "batch.json")
    shown = [choice.get("value") for choice in ElementTree.parse("batch.config.xml").iter("Choice")]
    assert "$" not in "".join(shown)
    project.teach(export_of(sheet, "e.json", annotation(*shown)))
    assert answers(project) == {"t1": "$5 plan; a\x1b[1m"}
