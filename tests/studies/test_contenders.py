"""What the tables may call the best."""

from pathlib import Path

import pytest
from sklearn.metrics import precision_score, recall_score

from b2m_torch import run_study

pytestmark = pytest.mark.usefixtures("no_figures")


def bold_methods(name):
    """For each column of a table, the methods that are bold in it."""
    header, _, *rows = (line.split("|")[1:-1] for line in Path(f"out/tables/{name}.md").read_text().splitlines()[2:])
    titles = [title.strip() for title in header]
    method = titles.index("Method")
    return {title: [row[method].strip() for row in rows if "**" in row[i]] for i, title in enumerate(titles)}


def test_no_method_is_the_best_for_tagging_all_or_nothing(folder):
    methods = [
        {"name": name, "model": "br_logistic", "threshold": threshold}
        for name, threshold in {"some": 0.3, "all": 0, "none": 1}.items()
    ]
    measures = {
        "recall": lambda y, p, tags: recall_score(y, tags, average="micro"),
        "precision": lambda y, p, tags: precision_score(y, tags, average="micro", zero_division=1),
    }
    study = {"datasets": ["topics.npz"], "methods": methods, "seeds": [0], "sizes": [12], "measures": measures}
    table = run_study(study | {"metric": "rare_recall"}, "out").table.set_index("method")
    assert table.loc["all", "recall"] == table.loc["none", "precision"] == 1
    assert table["calibration_error"].idxmin() == "frequency"

    for name in ("scores", "ranks", "areas"):
        assert bold_methods(name)["recall"] == bold_methods(name)["precision"] == ["some"]
        assert not bold_methods(name).get("Recall, rare")
    assert {title for title, bold in bold_methods("tags").items() if bold} == {"Micro F1", "Macro F1"}
    assert not any(bold_methods("by_size").values())
    assert bold_methods("label_sets")["Hamming loss"] == ["some"]
    assert bold_methods("label_sets")["Calibration error"] == ["some", "all", "none"]  # one model
