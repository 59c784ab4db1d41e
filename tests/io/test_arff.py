import gzip

import arff
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from b2m_torch.errors import DataWarning, InputError
from b2m_torch.io.arff import _split
from b2m_torch.items.datasets import read_dataset

BIRDS = r"""% a comment
@RELATION birds
@attribute size integer
@attribute 'Cook\'s Petrel' {0,1}
@attribute	ringed	{YES,NO}
@attribute coast {'far north', south, east}
@attribute wren {0,1}
@data
1.5,1,YES,'far north',0
-2, 0, NO, east, ?
"""
XML = """<labels xmlns="http://example.org/labels"><label name="wren"/><label name="Cook's Petrel"/></labels>"""
MEKA = "@relation 'r: -C {}'\n@attribute a {{0,1}}\n@attribute b {{0,1}}\n@attribute c {{0,1}}\n@data\n{}\n"


@pytest.mark.parametrize("name", ["birds.arff", "Birds-train.ARFF", "birds_test-2.arff.gz"])
def test_mulan_labels_are_matched_by_name(write, name):
    write("birds.xml", XML)
    data = read_dataset(write(name, gzip.compress(BIRDS.encode()) if name.endswith(".gz") else BIRDS))
    assert data.label_names == ["Cook's Petrel", "wren"]
    np.testing.assert_array_equal(data.y, [[1, 0], [0, np.nan]])
    assert data.feature_names == ["size", "ringed", "coast=far north", "coast=south", "coast=east"]
    assert data.x.tolist() == [[1.5, 1, 1, 0, 0], [-2, 0, 0, 0, 1]]


def test_sparse_rows_stay_sparse_and_leave_out_the_first_nominal(write):
    header = BIRDS[: BIRDS.index("1.5,1")]
    data = read_dataset(write("s.arff", header + "{0 3,2 NO,3 south,4 1}\n{}\n"), labels="wren,Cook's Petrel")
    assert isinstance(data.x, sparse.csr_matrix)
    assert data.x.toarray().tolist() == [[3, 0, 0, 1, 0], [0, 1, 1, 0, 0]]
    assert data.y.tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize(("count", "names", "y"), [(2, ["a", "b"], [1, 0]), (-2, ["b", "c"], [0, 1])])
def test_meka_counts_labels_from_either_end(write, count, names, y):
    data = read_dataset(write("m.arff", MEKA.format(count, "1,0,1")))
    assert (data.label_names, data.y.tolist(), data.x.tolist()) == (names, [y], [[1]])


def test_an_id_is_no_feature_but_the_word_id_is(write):
    text = "@relation '-C 1'\n@attribute a {0,1}\n@attribute gene {g1,g2}\n@attribute id {0,1}\n@data\n1,g2,0\n0,g1,1"
    with pytest.warns(DataWarning, match="ids.*'gene'"):
        data = read_dataset(write("g.arff", text))
    assert (data.ids, data.feature_names) == (["g2", "g1"], ["id"])


def test_a_schema_replaces_the_xml_and_carries_over_to_a_table(write):
    schema = read_dataset(write("b.arff", BIRDS), labels=["wren", "Cook's Petrel"]).schema
    np.testing.assert_array_equal(read_dataset(write("c.arff", BIRDS), schema=schema).y, [[1, 0], [0, np.nan]])
    assert read_dataset(write("c.csv", "coast,ringed,size\nSouth,yes,4\n"), schema=schema).x.tolist() == [
        [4, 1, 0, 1, 0]
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BIRDS.replace("-2", "?"), "Row 10, column 'size'.*missing"),
        (BIRDS.replace("-2", "big"), "Row 10, column 'size': 'big' is not a number"),
        (BIRDS.replace("NO, east", "NO, west"), "Row 10, column 'coast': 'west'"),
        (BIRDS[:-5], "Row 10 has 4 values"),
        (BIRDS + "{0 1,4", "Row 11 is cut off"),
        (BIRDS + "{1000000000 1}", "Row 11 uses index 1000000000"),
        (BIRDS[: BIRDS.index("south")], "Row 6 is cut off"),
        (BIRDS[: BIRDS.index("@data")], "no @data"),
        (BIRDS[: BIRDS.index("1.5")], "no rows"),
        (BIRDS.replace("wren", "wrens"), "Unknown label column 'wren'"),
        (MEKA.format(3, "1,0,1"), "-C 3, but there are 3"),
        (MEKA.format(1, "2,0,1").replace("a {0,1}", "a real"), "Row 6, column 'a': '2' is not a label"),
    ],
)
def test_broken_files_name_the_cause(write, text, message):
    write("b.xml", XML)
    with pytest.raises(InputError, match=f"b.arff: .*{message}"):
        read_dataset(write("b.arff", text))


def test_undeclared_labels_are_asked_for(write):
    with pytest.raises(InputError, match="--labels"):
        read_dataset(write("b.arff", BIRDS))


@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="{}"), min_size=1).map(str.strip).filter(bool),
        min_size=1,
        max_size=4,
    )
)
@settings(derandomize=True)
def test_rows_that_another_library_writes_are_cut_into_the_same_values(values):
    written = arff.dumps(
        {"relation": "r", "attributes": [(f"a{n}", "STRING") for n in range(len(values))], "data": [values]}
    )
    assert _split(written.split("@DATA\n")[1].split("\n")[0], 1) == [None if v == "?" else v for v in values]


@pytest.mark.filterwarnings("ignore:The rows have weights")
@pytest.mark.parametrize("line", ["1,'a b',?", "1\t'a b'\t?", "1, 'a b', ? % remark", "1,'a b',?,{2.5}", "1,'a b',"])
def test_tabs_comments_and_weights_do_not_change_a_row(line):
    assert _split(line, 1) == ["1", "a b", None]
    assert _split("{0 1, 2 'a, b'}, {3} % remark", 1) == {0: "1", 2: "a, b"}


def test_the_xml_file_wins_over_the_relation_and_a_small_c_counts(write):
    path = write(
        "b.arff", "@relation 'r: -c 1'\n" + "".join(f"@attribute {name} {{0,1}}\n" for name in "abc") + "@data\n1,0,1\n"
    )
    assert read_dataset(path).label_names == ["a"]
    write("b.xml", '<labels><label name="c"/></labels>')
    with pytest.warns(DataWarning, match="XML file's are taken"):
        assert read_dataset(path).label_names == ["c"]
