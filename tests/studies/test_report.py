import re
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

from b2m_torch import MultiLabelDataset, run_study, synthetic_dataset

NAME = r"=<script>x</script> $\bad{$ 50% | a_b"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    data, out = synthetic_dataset(150), tmp_path_factory.mktemp("report")
    data = MultiLabelDataset(data.x, data.y, [r"$\bad{$", *data.label_names[1:]], name="../" + NAME)
    methods = [{"model": "b2m", "name": NAME}]
    run_study(
        {"title": NAME, "datasets": [data], "methods": methods, "seeds": [0, 1], "budget": 50, "pictures": True}, out
    )
    return out


def test_the_page_needs_no_other_file_and_shows_names_as_text(out):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, given: tags.append((tag, dict(given))), texts.append
    parser.feed((out / "report.html").read_text())
    assert not {"script", "link"} & {tag for tag, _ in tags}
    sources = [attributes["src"] for _, attributes in tags if "src" in attributes]
    assert len(sources) == 7
    assert all(source.startswith("data:image/svg+xml") for source in sources)
    assert {NAME, "frequency/random"} <= set(texts)


def test_every_figure_is_saved_in_both_formats_inside_the_folder(out):
    svg, pdf = ({path.stem for path in out.glob(f"figures/*.{suffix}")} for suffix in ("svg", "pdf"))
    assert svg == pdf
    assert {stem.split("_")[0] for stem in svg} == {
        "curves",
        "differences",
        "recall",
        "reliability",
        "components",
        "correlations",
        "plane",
    }


def test_tables_show_the_mean_of_the_results_and_escape_names(out):
    results = pd.read_csv(out / "results.csv")
    assert results["method"][0] == "'" + NAME
    mean = results.query("model == 'b2m' and labelled == 50")["macro_ap"].mean()
    markdown, latex = (Path(out, "tables", f"scores.{suffix}").read_text() for suffix in ("md", "tex"))
    assert f"**{mean:.3f} ±" in markdown
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines()[2:]} == {8}
    assert r"50\%" in latex
    assert r"\bad" not in latex
