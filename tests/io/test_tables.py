import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from b2m_torch.errors import DataWarning, InputError
from b2m_torch.items.datasets import read_dataset

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.errors.DataWarning")
NAN = np.nan
CLEAN = 'id,size,colour,tags\n007,1.5,red,"a,b"\nNA,-2,blue,b\n9,3,red,none\n'


def assert_clean(data):
    assert data.ids == ["007", "NA", "9"]
    assert data.x.tolist() == [[1.5, 0, 1], [-2, 1, 0], [3, 0, 1]]
    assert (data.label_names, data.y.tolist()) == (["a", "b"], [[1, 1], [0, 1], [0, 0]])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Export of May\n\n" + CLEAN + ",,,\n\n",
        "Exported:,today,,\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("9,3", "id,size,colour,tags\n9,3"),
        "ID;Size;Colour;Tags\n007;1,5;red;a, b\nNA;-2;Blue; B \n9;3;RED;None\n",
        "id\tsize\tcolour\ttags\n007\t1.5\tred\ta|b\nNA\t-2\tblue\tb\n9\t3\tred\t[]\n",
        CLEAN.replace("a,b", "['a' 'b']"),
    ],
)
def test_files_as_people_save_them(write, text):
    assert_clean(read_dataset(write("t.csv", text)))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl", "csv.gz", "csv.bz2"])
def test_every_table_format_gives_the_same(tmp_path, suffix):
    frame = pd.DataFrame(
        {
            "id": ["007", "NA", "9"],
            "size": [1.5, -2, 3],
            "colour": ["red", "blue", "red"],
            "tags": [["a", "b"], ["b"], []],
        }
    )
    path = tmp_path / f"t.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        {"xlsx": frame.to_excel, "parquet": frame.to_parquet}.get(suffix, frame.to_csv)(path, index=False)
    assert_clean(read_dataset(path))


def test_a_cover_sheet_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": []}).to_excel(book, sheet_name="Cover")
        pd.DataFrame({"f": [5, 6], "tags": ["a", "b"]}).to_excel(book, sheet_name="Rows")
    with pytest.warns(DataWarning, match="'Rows'"):
        assert read_dataset(tmp_path / "t.xlsx").x.tolist() == [[5], [6]]


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("TRUE", "FALSE"), ("Yes", "no"), ("x", ""), ("1", "")]
)
def test_a_column_for_each_label(write, yes, no):
    with pytest.warns(DataWarning, match="labels from 'cat', 'dog'"):
        data = read_dataset(write("t.csv", f"f,cat,dog\n5,{yes},{no}\n6,{no},?\n7,{no},{yes}\n"))
    np.testing.assert_array_equal(data.y, [[1, 0], [0, NAN], [0, 1]])


def test_a_blank_beside_an_explicit_no_is_unknown(write):
    data = read_dataset(write("t.csv", "f,label_a,g,label_b\n1,1,0,0\n0,,1,1\n"))
    np.testing.assert_array_equal(data.y, [[1, 0], [NAN, 1]])
    assert data.feature_names == ["f", "g"]


def test_a_blank_tag_cell_is_unknown(write):
    with pytest.warns(DataWarning, match="unknown where 'tags' is blank"):
        data = read_dataset(write("t.csv", "f,tags\n1,a\n2,\n3,none\n"))
    np.testing.assert_array_equal(data.y, [[1], [NAN], [0]])


@pytest.mark.parametrize(
    ("cells", "names", "y"),
    [
        (["law, civil;tax", "tax"], ["law, civil", "tax"], [[1, 1], [0, 1]]),
        (["a;b", "b, a"], ["a", "b"], [[1, 1], [1, 1]]),
        (["10 2", "2.0"], ["2", "10"], [[1, 1], [1, 0]]),
        (["[0, 1, 1]", "[1, 0, 0]"], ["0", "1", "2"], [[0, 1, 1], [1, 0, 0]]),
    ],
)
def test_ways_to_write_tags(write, cells, names, y):
    data = read_dataset(write("t.csv", "f,topics\n" + "".join(f'5,"{cell}"\n' for cell in cells)), labels="Topics")
    assert (data.label_names, data.y.tolist()) == (names, y)


def test_text_without_a_header_becomes_word_counts(write):
    data = read_dataset(write("t.tsv", '"Rain" rain, go away\t4,27\tab1\nCafe\u0301 or go\t4\tcd2\n'))
    assert isinstance(data.x, sparse.csr_matrix)
    assert data.feature_names == [f"column_1={word}" for word in ["away", "café", "go", "or", "rain"]]
    assert data.x.toarray().tolist() == [[1, 0, 1, 0, 2], [0, 1, 1, 1, 0]]
    assert (data.label_names, data.y.tolist(), data.ids) == (["4", "27"], [[1, 1], [1, 0]], ["ab1", "cd2"])


def test_what_pandas_saves_by_default(tmp_path):
    pd.DataFrame([[0.5, 2, 3], [1.5, 5, 6]]).assign(a=[1, 0], b=[0, 1]).to_csv(tmp_path / "t.csv")
    data = read_dataset(tmp_path / "t.csv")
    assert (data.x.tolist(), data.ids) == ([[0.5, 2, 3], [1.5, 5, 6]], ["0", "1"])


def test_lists_of_numbers_are_vectors(write):
    data = read_dataset(write("t.jsonl", '{"v": [0.5, 1e-3], "tags": ["a"]}\n\n{"v": [2, -3], "tags": null}\n'))
    assert data.x.tolist() == [[0.5, 0.001], [2, -3]]
    np.testing.assert_array_equal(data.y, [[1], [NAN]])


def test_a_pool_has_no_labels(write):
    assert read_dataset(write("t.csv", "f,g\n1,2\n"), labels=[]).y.shape == (1, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f,a,g,b\n5,1,6,0\n7,0,8,1\n", "--labels"),
        ("f,tags,labels\n1,a,b\n", "Each of 'tags', 'labels'"),
        ("f,f,tags\n1,2,a\n", "Two columns are named 'f'"),
        (CLEAN.replace("-2", ""), "Row 3, column 'size'.*missing"),
        (CLEAN.replace("blue", ""), "Row 3, column 'colour'.*missing"),
        (CLEAN.replace("-2", "two"), "Row 3, column 'size': 'two' is not a plain number"),
        (CLEAN.replace("-2", '"1,234"'), "Row 3, column 'size': '1,234'"),
        (CLEAN.replace("-2", "1e999"), "Row 3, column 'size'.*too large"),
        ("f;tags\n1,5;a\n1.234;b\n", "Row 3, column 'f'.*decimal comma"),
        ("f,label_a,label_b\n5,1,0\n6,maybe,1\n", "Row 3, column 'label_a': 'maybe'"),
        (CLEAN + "10,4", "Row 5 has 2 cells"),
        (CLEAN + "10,4,red,a,b\n", "Row 5 has 5 cells"),
        (CLEAN + '10,4,red,"a,', "Row 5 is cut off"),
        (CLEAN + "Total,2.5,red,\n", "Row 5.*totals"),
        ("f,tags\n", "no rows"),
        ("id,tags\n1,a\n", "No column is left"),
    ],
)
def test_unclear_tables_name_the_cause(write, text, message):
    with pytest.raises(InputError, match=f"t.csv: .*{message}"):
        read_dataset(write("t.csv", text))


@pytest.fixture
def schema(write):
    train = write("train.csv", "text,size,colour,tags\naa bb,1,red,p\nbb cc,2,blue,q\n")
    return json.loads(json.dumps(read_dataset(train).schema))


def test_a_schema_lines_up_another_file(write, schema):
    data = read_dataset(
        write("new.csv", "Colour,extra,size,id,text\nred,u,7,007,cc cc zz\npink,u,8,8,\n"), schema=schema
    )
    assert data.x.toarray().tolist() == [[0, 0, 2, 7, 0, 1], [0, 0, 0, 8, 0, 0]]
    assert (data.label_names, data.ids) == (["p", "q"], ["007", "8"])
    np.testing.assert_array_equal(data.y, np.full((2, 2), NAN))


def test_a_schema_keeps_its_labels(write, schema):
    with pytest.warns(DataWarning, match="does not know these labels: 'new'"):
        data = read_dataset(write("new.csv", "text,size,colour,tags\naa,1,red,Q;new\naa,1,red,\n"), schema=schema)
    np.testing.assert_array_equal(data.y, [[0, 1], [NAN, NAN]])


def test_a_schema_needs_its_columns(write, schema):
    with pytest.raises(InputError, match="missing: 'size'"):
        read_dataset(write("new.csv", "text,colour\naa,red\n"), schema=schema)
    with pytest.raises(InputError, match="fitted on named columns"):
        read_dataset(write("new.svm", "0 1:1\n"), schema=schema)
