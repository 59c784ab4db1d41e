"""Surveys, Hugging Face sets and other tools' exports, as they are written."""

import io
import json

import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from b2m_torch import InputError, LabellingProject, Tagger, read_dataset
from b2m_torch.tagger.tagger import fitted_of

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
TEXTS = ["The fee was too high", "My parcel came late", "Fees and a late parcel", "All was well, thanks"]
MONEY = "Money (fees, refunds)"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(rows, name="pool.csv"):
    table = pd.DataFrame(rows)
    (table.to_excel if name.endswith("xlsx") else table.to_csv)(name, index=False, header=False)
    return name


def answers(pool, **options):
    return LabellingProject.create("p", pool, **options).export()["labels"].map(set).tolist()


@pytest.mark.parametrize(("name", "n_headers"), [("pool.csv", 3), ("pool.xlsx", 2), ("frame", 3)])
def test_the_header_rows_of_qualtrics_are_no_items_and_its_records_no_features(name, n_headers):
    headers = [
        ["StartDate", "Progress", "ResponseId", "Q1"],
        ["Start Date", "Progress", "Response ID", "What went wrong?"],
        [json.dumps({"ImportId": own}) for own in ("startDate", "progress", "_recordId", "QID1_TEXT")],
    ]
    rows = headers[:n_headers] + [["2026-01-02 10:00:00", 100 - n, f"R_{n}", text] for n, text in enumerate(TEXTS)]
    pool = pd.read_csv(saved(rows)) if name == "frame" else saved(rows, name)
    project = LabellingProject.create("p", pool, labels=["fee", "parcel"])
    assert project.predict()[["item_id", "Q1"]].to_numpy().tolist() == [row[2:] for row in rows[n_headers:]]
    assert fitted_of(project.tagger()).layout.summary == "The model learns from 'Q1'"
    assert fitted_of(Tagger(["fee"], text_column="What went wrong?").fit(unlabeled=pool)).layout.text_columns == ["Q1"]


@pytest.mark.parametrize("name", ["pool.csv", "pool.xlsx"])
def test_surveymonkeys_options_are_one_column(name):
    headers = [
        ["Respondent ID", "Why?", "Topics", "", ""],
        ["", "Open-Ended Response", MONEY, "Delivery", "Other (please specify)"],
    ]
    ticks = [[MONEY, "", ""], ["", "Delivery", ""], [MONEY, "Delivery", "Boxes"], ["", "", ""]]
    pool = saved(headers + [[n, text, *own] for n, (text, own) in enumerate(zip(TEXTS, ticks, strict=True))], name)
    assert answers(pool, label_column="Topics") == [{MONEY}, {"Delivery"}, {MONEY, "Delivery"}]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        ([MONEY, "Delivery", f"{MONEY}, Delivery"], MONEY),
        ([f"{MONEY};", "Delivery;", f"{MONEY};Delivery;"], MONEY),
        (["Yes, please", "Delivery", "Yes, please, Delivery"], "Yes, please"),
        (['"fees, refunds"', "Delivery", '"fees, refunds",Delivery'], "fees, refunds"),
        (["Sad :(", "Delivery", "Sad :(, Delivery"], "Sad :("),
    ],
)
def test_ticked_options_keep_their_own_commas(cells, first):
    assert answers(pd.DataFrame({"text": TEXTS[:3], "labels": cells})) == [{first}, {"Delivery"}, {first, "Delivery"}]


@pytest.mark.parametrize(("yes", "no"), [(None, ""), ("Checked", "Unchecked"), ("✓", "")])
def test_a_column_for_each_option(yes, no):
    pool = pd.DataFrame({"text": TEXTS[:2], "Money": [yes or "Money", no], "Delivery": [no, yes or "Delivery"]})
    assert answers(pool, labels=["Money", "Delivery"]) == [{"Money"}, {"Delivery"}]


CLASSES = {"_type": "ClassLabel", "names": ["billing", "shipping", "unused"]}


@pytest.mark.parametrize(
    ("feature", "values", "expected"),
    [
        ({"_type": "List", "feature": CLASSES}, [[0], [0, 1], []], [[1, 0, 0], [1, 1, 0], [0, 0, 0]]),
        ([CLASSES], [[1, 0, 0], [1, 1, 0], [0, 0, 0]], [[1, 0, 0], [1, 1, 0], [0, 0, 0]]),
        (CLASSES, [1, 0, -1], [[0, 1, 0], [1, 0, 0], [-1, -1, -1]]),
    ],
)
def test_classes_get_their_names(feature, values, expected):
    about = {"huggingface": json.dumps({"info": {"features": {"labels": feature}}})}
    parquet.write_table(pa.table({"text": TEXTS[:3], "labels": values}, metadata=about), "set.parquet")
    data = read_dataset("set.parquet")
    assert (data.label_names, pd.DataFrame(data.y).fillna(-1).to_numpy().tolist()) == (CLASSES["names"], expected)


def test_a_set_in_memory_on_disk_and_in_splits():
    import datasets

    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["fee", "parcel"]))
    data = datasets.Dataset.from_dict({"text": TEXTS[:2], "label": [0, 1]}, features)
    datasets.DatasetDict(train=data, test=data).save_to_disk("set", num_shards={"train": 2, "test": 1})
    for number, source in enumerate([data, "set/train"]):
        assert LabellingProject.create(str(number), source).export()["labels"].tolist() == [["fee"], ["parcel"]]
    for source in ("set", datasets.DatasetDict(train=data)):
        with pytest.raises(InputError, match="splits"):
            LabellingProject.create("p", source)


def test_a_labels_name_is_the_tag_and_no_feature():
    pool = pd.DataFrame({"text": TEXTS[:2], "label": [0, 1], "label_text": ["fee", "parcel"]})
    assert answers(pool) == [{"fee"}, {"parcel"}]
    assert fitted_of(LabellingProject("p").tagger()).layout.columns == ["text"]


def test_images_inside_a_table_are_kept_in_the_project_wherever_it_moves(image_encoders, tmp_path):
    files = [io.BytesIO(), io.BytesIO()]
    for file, colour in zip(files, ("red", "blue"), strict=True):
        Image.new("RGB", (16, 16), colour).save(file, "PNG")
    parquet.write_table(
        pa.table({"image": [{"bytes": file.getvalue(), "path": "a.png"} for file in files]}), "set.parquet"
    )
    LabellingProject.create("p", "set.parquet", labels=["red", "blue"], encoder=image_encoders["clip"])
    project = LabellingProject((tmp_path / "p").rename("moved"))
    paths, tagger = project.predict()["image"].tolist(), project.tagger()
    assert [Image.open(io.BytesIO((tmp_path / path).read_bytes())).getpixel((0, 0)) for path in paths] == [
        (255, 0, 0),
        (0, 0, 255),
    ]
    assert tagger.predict_proba("set.parquet") == pytest.approx(tagger.predict_proba(paths), abs=1e-5)


@pytest.mark.parametrize(
    "columns",
    [
        {"annotation_id": [1, 2]},
        {"annotation_id": [1, 2], "annotator": "x", "source": "mail"},
        {"tags": "[]"},
        {"labels": [[], []]},
        {"fee": 0, "parcel": 0},
    ],
    ids=str,
)
def test_no_answers_appear_that_nobody_gave(columns):
    assert answers(pd.DataFrame({"text": TEXTS[:2]} | columns), labels=["fee", "parcel"]) == []


def tasks(*results):
    annotations = [[{"id": 1, "result": [{"from_name": "topic", "value": {"taxonomy": own}}]}] for own in results]
    return [
        {"data": {"item_id": str(n + 1), "text": TEXTS[n]}, "annotations": own} for n, own in enumerate(annotations)
    ]


def test_a_taxonomys_levels_of_one_name_are_two_tags(tmp_path):
    paths = [["Billing", "Other"]], [["Shipping", "Other"], ["Shipping", "Late"]]
    (tmp_path / "export.json").write_text(json.dumps(tasks(*paths)))
    assert answers("export.json") == [{"Billing", "Billing > Other"}, {"Shipping", "Shipping > Other", "Late"}]
    project = LabellingProject.create("q", TEXTS, labels=["Billing > Other", "Shipping > Other", "Late"])
    project.teach("export.json")
    assert project.export()["labels"].tolist() == [["Billing > Other"], ["Shipping > Other", "Late"]]


@pytest.mark.parametrize(("cell", "expected"), [('{"choices": ["a", "b"]}', {"a", "b"}), ("a, b", {"a, b"})])
def test_label_studios_control_may_have_any_name(cell, expected):
    rows = [["annotation_id", "annotator", "id", "lead_time", "review", "sentiment"], [1, 1, 1, 2.5, TEXTS[0], cell]]
    assert answers(saved([*rows, [2, 1, 2, 1.5, TEXTS[1], "c"]]), label_column="sentiment") == [expected, {"c"}]


@pytest.mark.parametrize(
    "cell", ["<http://example.org/a> <http://example.org/b>", "http://example.org/a http://example.org/b"]
)
def test_each_uri_is_a_tag(cell):
    pool = pd.DataFrame({"text": TEXTS[:2], "labels": [cell, "<http://example.org/a>"]})
    assert answers(pool) == [{"http://example.org/a", "http://example.org/b"}, {"http://example.org/a"}]
