"""A table means the same as a data set, a pool and a sheet, and what we write reads back the same."""

import json
import zipfile
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from b2m_torch import DataWarning, InputError, LabellingProject, read_dataset
from b2m_torch.io.column_types import typed
from b2m_torch.io.files import ReadOptions
from b2m_torch.io.table import as_text
from b2m_torch.io.tag_cells import tag_cells, tag_key
from b2m_torch.io.tag_columns import read_labels
from b2m_torch.io.tag_lists import new_tags
from b2m_torch.io.writing import SUFFIXES, write_table
from b2m_torch.items.labelled import Request, read_first
from b2m_torch.items.sources import read_source
from b2m_torch.labelling.sheets.reading import read_sheet

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
SEEDED = settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
TAGS, N = ["billing", "log in", "shipping"], np.nan


def three_ways(path, tags=TAGS):
    """The labels of a table with item_id, text and labels, once they have been found to agree."""
    data = read_dataset(path, labels="labels")
    as_pool = read_first(read_source(path), Request(labels=tags, label_column="labels")).y
    np.testing.assert_array_equal(read_labels(read_sheet(path).labels, tags), as_pool)
    found = read_first(read_source(path), Request()).scheme.names
    assert list(map(tag_key, found)) == list(map(tag_key, data.label_names))
    if data.label_names != ["0", "1", "2"]:
        as_pool = as_pool[:, [list(map(tag_key, tags)).index(tag_key(name)) for name in data.label_names]]
    np.testing.assert_array_equal(data.y, as_pool)
    return data.y


def table_of(path, cells):
    texts = [f"this is text {n}" for n in range(len(cells))]
    write_table(pd.DataFrame({"item_id": range(len(cells)), "text": texts, "labels": cells}), path)
    return path


@pytest.mark.parametrize(
    ("cell", "y"),
    [
        *(
            (cell, [1, 0, 1])
            for cell in ("billing;shipping", "Shipping, billing", "billing | shipping", "billing#shipping")
        ),
        *((f"billing{separator}shipping", [1, 0, 1]) for separator in "，、；،؛\n"),
        *(
            (cell, [1, 0, 1])
            for cell in ('["billing", "shipping"]', "['billing' 'shipping']", "('billing', 'shipping')")
        ),
        *((cell, [1, 0, 1]) for cell in ("{'billing', 'shipping'}", "{billing,shipping}", 'c("billing", "shipping")')),
        *((cell, [1, 0, 1]) for cell in ('[["billing"], ["shipping"]]', '{"choices": ["billing", "shipping"]}')),
        ("array(['billing', 'shipping'], dtype=object)", [1, 0, 1]),
        ('[{"name": "billing", "id": 4}, {"name": "shipping"}]', [1, 0, 1]),
        *(
            (cell, [0, 0, 0])
            for cell in ("none", "[]", "[[]]", "set()", '[""]', "{}", '{"choices": []}', "character(0)")
        ),
        *((cell, [N, N, N]) for cell in ("", "?", "NA")),
        ("log in?; billing", [1, N, 0]),
        ("billing; ?", [1, N, N]),
        ("billing, ?", [1, N, N]),
        ("not billing; ?", [0, N, N]),
        ('{"billing": 0, "shipping": true}', [0, N, 1]),
    ],
)
def test_ways_to_write_a_cell(tmp_path, cell, y):
    np.testing.assert_array_equal(three_ways(table_of(tmp_path / "t.csv", [cell, *TAGS]))[0], y)


@pytest.mark.parametrize(
    "cells", [["[1, 0, 0]", "[0, 1, 1]"], ["[1. 0. 0.]", "[0. 1. 1.]"], ["[True, False, False]", "[0, 1, 1]"]]
)
def test_lists_of_bits_go_by_position(tmp_path, cells):
    assert three_ways(table_of(tmp_path / "t.csv", cells)).tolist() == [[1, 0, 0], [0, 1, 1]]


def test_tags_joined_by_spaces_are_split_if_they_are_known_and_else_noted(tmp_path):
    path = table_of(tmp_path / "t.csv", ["billing shipping", "log in billing", "billing", "shipping"])
    assert read_labels(read_sheet(path).labels, TAGS)[:2].tolist() == [[1, 0, 1], [1, 1, 0]]
    with pytest.warns(DataWarning, match="'billing shipping' count as one tag"):
        read_dataset(path)


NAMES = st.text(st.sampled_from("ab01 ,;|#/?[]'\"=-$、é日\x1b"), min_size=1, max_size=6) | st.text(
    min_size=1, max_size=8
)


@SEEDED
@given(st.lists(NAMES, min_size=1, max_size=4), st.data(), st.sampled_from(SUFFIXES))
def test_any_tags_and_texts_that_we_write_read_back_the_same(tmp_path, names, data, suffix):
    try:
        tags = new_tags(names)
    except InputError:
        return
    y = np.array(
        data.draw(
            st.lists(
                st.lists(st.sampled_from([0, 1, N]), min_size=len(tags), max_size=len(tags)), min_size=1, max_size=4
            )
        )
    )
    texts = [as_text(data.draw(st.text() | st.text("'=+\t\n\",;_x001B\ufffe"))).replace("\r", "") for _ in y]
    path = tmp_path / f"t{suffix}"
    write_table(pd.DataFrame({"item_id": range(len(y)), "text": texts, "labels": tag_cells(y, tags)}), path)
    sheet = read_sheet(path)
    assert sheet.others["text"].tolist() == texts
    np.testing.assert_array_equal(read_labels(sheet.labels, tags), y)


@SEEDED
@given(
    st.lists(st.sets(st.sampled_from(TAGS)), max_size=5),
    st.sampled_from([*[";", ",", "|", "；", "、"], list, str]),
    st.sampled_from(SUFFIXES),
)
def test_any_table_means_the_same_three_ways(tmp_path, sets, style, suffix):
    lists = [*map(sorted, sets), *([tag] for tag in TAGS)]
    cells = [
        json.dumps(tags) if style is list else str(tags) if style is str else style.join(tags) or "none"
        for tags in lists
    ]
    assert three_ways(table_of(tmp_path / f"t{suffix}", cells)).tolist() == [
        [tag in tags for tag in TAGS] for tags in lists
    ]


def texts_of(path, **options):
    return read_source(path, ReadOptions(**options)).cells.iloc[:, -1].tolist()


LINES = [
    "my card was charged twice",
    "hello, where is my parcel, please?",
    '"Great service, really',
    'my screen is 15"',
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.tsv", "id\ttext\n" + "".join(f"{n}\t{line}\n" for n, line in enumerate(LINES))),
        ("t.txt", "\n".join(LINES)),
        ("t.txt", "Text\n" + "\n\n".join(LINES)),
        ("t.csv", pd.Series(LINES).to_csv(index=False, header=False)),
        ("t.csv", pd.Series(LINES, name="What people said").to_csv(index=False)),
    ],
)
def test_every_text_arrives_whole(write, name, content):
    assert texts_of(write(name, content), named=["what people said"]) == LINES


@pytest.mark.parametrize("header", ["", "comment\n"])
def test_commas_in_one_column_of_comments_separate_nothing(write, header):
    lines = [
        "it is late, again and again",
        "my card was charged twice",
        "well, well, it works now",
        "no, I said the red one",
    ]
    assert texts_of(write("t.csv", header + "\n".join(lines))) == lines


def test_a_short_first_line_is_noted_and_can_be_settled(write):
    path = write("t.csv", "Thanks\nmy card was charged twice\n")
    with pytest.warns(DataWarning, match="--no-header"):
        assert len(texts_of(path)) == 1
    assert len(texts_of(path, header=False)) == 2


def test_other_tools_files(write):
    fasttext = write("t.train", "__label__billing my card, again\n__label__billing __label__bug it crashed\n")
    jira = write(
        "t.csv",
        "Summary,Labels,Comment,Labels,Comment\nmy card is gone,billing,a,,b\nit crashed at once,bug,,billing,\n",
    )
    lines = [
        ("my card", "billing", "accept"),
        ("it crashed", "billing", "reject"),
        ("it crashed", "bug", "accept"),
        ("hm", "bug", "ignore"),
    ]
    prodigy = write(
        "t.jsonl",
        "".join(json.dumps(dict(zip(("text", "label", "answer"), line, strict=True))) + "\n" for line in lines),
    )
    assert (
        read_dataset(fasttext).y.tolist() == read_dataset(jira, ignore_columns="comment").y.tolist() == [[1, 0], [1, 1]]
    )
    np.testing.assert_array_equal(read_dataset(prodigy).y, [[1, N], [0, 1], [N, N]])
    project = LabellingProject.create(jira.parent / "p", jira, text_column="summary")
    assert project.history()["labels"].tolist() == ["billing", "billing; bug"]


def prices(separator, cells):
    return "".join(f"{cell}{separator}{tag}\n" for cell, tag in zip(["price", *cells], ["tags", *"aba"], strict=True))


@pytest.mark.parametrize(
    ("separator", "cells"),
    [
        (";", ["1.200", "950", "2.500"]),
        (";", ["1.234", "2.345", "3.456"]),
        (";", ["1,200", "95", "2,500"]),
        ("\t", ["1.234", "950", "2.345"]),
        (",", ["1.200", "950", "2.500"]),
    ],
)
def test_what_may_be_thousands_is_refused(write, separator, cells):
    with pytest.raises(InputError, match=r"Row 2, column 'price'.*over a thousand"):
        read_dataset(write("t.csv", prices(separator, cells)), labels="tags")


@pytest.mark.parametrize(
    ("separator", "cells"),
    [
        (";", ["1.200", "950", "0.500"]),
        (";", ["1,200", "2,500", "3,000"]),
        (",", ["1.234", "950", "2.345"]),
        (",", ["1.200", "2.500", "3.000"]),
    ],
)
def test_plain_fractions_of_three_decimals_are_read(write, separator, cells):
    x = read_dataset(write("t.csv", prices(separator, cells)), labels="tags").x
    assert x[:, 0].tolist() == pytest.approx([float(cell.replace(",", ".")) for cell in cells])


def test_what_may_be_thousands_stays_text_in_the_tables_that_we_write(tmp_path):
    cells = pd.Series(["1.200", "950", "n/a"], name="price")
    with pytest.warns(DataWarning, match="stays text"):
        assert typed(cells).tolist() == cells.tolist()
    write_table(cells.to_frame(), tmp_path / "t.xlsx")
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"].value == "1.200"


@pytest.mark.parametrize(
    ("cell", "value"), [("A3", "=A2*2"), ("B3", "#REF!"), ("B3", '=IF(A3>1,"a","b")'), ("A3", "#DIV/0!")]
)
def test_a_workbooks_broken_cell_is_named_where_it_is_used(tmp_path, cell, value):
    book = openpyxl.Workbook()
    for row in (["size", "tags"], [1, "a"], [2, "b"], [3, "a"]):
        book.active.append(row)
    book.active[cell] = value
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"Row 3, column .* spreadsheet's error, or a formula"):
        read_dataset(tmp_path / "t.xlsx")


def test_times_addresses_and_our_own_predictions_are_no_features(write):
    rows = [f"2026-01-0{n} 10:00,https://a.example/{n % 2},{n},{n % 2},a,model,0.9\n" for n in range(1, 6)]
    path = write("t.csv", "when,link,size,age,tags,source,p_a\n" + "".join(rows))
    with pytest.warns(DataWarning, match="a model's predictions"):
        assert read_dataset(path, ignore_columns=["Age"]).feature_names == ["size"]
    assert LabellingProject.create(path.parent / "p", path).status()["labelled"] == 0


def test_unsplit_chinese_gets_features_that_rows_share(write):
    x = read_dataset(write("t.csv", "内容,tags\n我的发票有问题,a\n请问发票在哪里,a\n程序突然崩溃了,b\n")).x
    assert (x @ x.T).toarray()[0].tolist() == [7, 3, 0]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(write, encoding):
    path = write("t.csv", "f,tags\n1,größe\n".encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_dataset(path)
    assert read_dataset(path, encoding=encoding).label_names == ["größe"]


def test_any_text_gives_a_workbook_that_opens(tmp_path):
    with pytest.warns(DataWarning, match="32,767"):
        write_table(pd.DataFrame({"text": ["a\ufffe\x1b\ud800b", "🙂" * 20_000]}, dtype=object), tmp_path / "t.xlsx")
    with zipfile.ZipFile(tmp_path / "t.xlsx") as archive:
        assert [ElementTree.fromstring(archive.read(name)) is not None for name in archive.namelist()]
    first, second = texts_of(tmp_path / "t.xlsx")
    assert (first, len(second), second[-2:]) == ("a\ufffe\x1b\ufffdb", 16_384, "🙂…")
