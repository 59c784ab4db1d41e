import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from b2m_torch import MultiLabelDataset, run_study, synthetic_dataset
from b2m_torch.studies import figures
from b2m_torch.studies.plan import read_study
from b2m_torch.studies.tables import all_tables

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
    assert len(sources) == 8
    assert all(source.startswith("data:image/svg+xml") for source in sources)
    assert {NAME, "frequency/random"} <= set(texts)
    assert "fold" not in "".join(texts)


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
        "overview",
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


def test_no_interval_leaves_what_a_figure_can_be_and_no_band_its_axes(out):
    table = pd.read_csv(out / "results.csv").query("model == 'b2m'").assign(dataset="synthetic", method="b2m")
    table = table.assign(missed_labels=9 * table["seed"], micro_auc=0.9 + 0.09 * table["seed"])
    study = read_study(
        {
            "datasets": ["synthetic"],
            "methods": [{"model": "b2m", "name": "b2m"}],
            "seeds": [0, 1],
            "metric": "missed_labels",
        }
    )
    assert all_tables(study, table)["tags"].cells["missed_labels"].tolist() == ["4.5 (0.0 to 61.7)"]
    for axes in figures.learning_curves(study, table, "synthetic").axes:
        (band,) = (np.concatenate([path.vertices[:, 1] for path in own.get_paths()]) for own in axes.collections)
        assert max(axes.get_ylim()[0], 0) <= band.min() < band.max() <= axes.get_ylim()[1]


def test_the_joint_loss_is_below_the_log_loss_only_for_a_mixture(out):
    last = (
        pd.read_csv(out / "results.csv").query("labelled == 50").groupby("model")[["log_loss", "joint_log_loss"]].mean()
    )
    assert last.loc["b2m", "joint_log_loss"] < 0.95 * last.loc["b2m", "log_loss"]
    assert last.loc["frequency", "joint_log_loss"] == pytest.approx(last.loc["frequency", "log_loss"])
