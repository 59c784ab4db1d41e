import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from matplotlib.image import imread

from b2m_torch.io.writing import TABLE_OUTPUTS


def write_training_table(tag="cold"):
    rows = [f"r{i},{i},{'red' if i % 2 else 'blue'},{tag if i < 20 else 'warm'}" for i in range(40)]
    Path("train.csv").write_text("\n".join(["id,degrees,colour,tags", *rows]))


def test_simulate_prints_results_beside_label_frequency_and_saves_the_curve(b2m):
    status, out, err = b2m("simulate --budget 60 --out run")
    curve = pd.read_csv("run/curve.csv")
    ours, frequency = (rows for _, rows in curve.groupby("method", sort=False))
    assert status == 0
    assert ours.labelled.tolist() == frequency.labelled.tolist() == [25, 50, 60]
    assert (frequency.macro_auc == 0.5).all()
    assert ours.macro_auc.iloc[-1] > 0.8
    assert f"{ours.log_loss.iloc[-1]:.3f}" in out
    assert "frequency/random" in out
    assert "60 of 60" in err
    assert imread("run/curve.png").std() > 0


def test_a_budget_beyond_the_pool_is_cut(b2m):
    write_training_table()
    Path("train.csv").rename("$\\x$[bold].csv")  # neither mathematics nor markup
    status, _, err = b2m("simulate '$\\x$[bold].csv' --budget 500 --model frequency")
    assert status == 0
    assert "cut to the pool's 24 rows" in err
    assert "$\\x$[bold]" in err


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        ("csv", lambda path: pd.read_csv(path, dtype={"id": str})),
        ("tsv", lambda path: pd.read_csv(path, dtype={"id": str}, sep="\t")),
        ("xlsx", lambda path: pd.read_excel(path, dtype={"id": str})),
        ("parquet", pd.read_parquet),
        ("jsonl", lambda path: pd.read_json(path, lines=True, dtype={"id": str})),
    ],
)
def test_fit_then_predict_a_file_without_labels(b2m, suffix, read):
    write_training_table()
    Path("new.csv").write_text("colour;id;degrees\nred;007;2\nblue;008;37\n")
    assert b2m("fit train.csv --out model.pt")[0] == 0
    assert b2m(f"predict model.pt new.csv --out out.{suffix}")[0] == 0
    table = read(f"out.{suffix}")
    assert table[["id", "tags"]].to_numpy().tolist() == [["007", "cold"], ["008", "warm"]]
    assert table.p_cold[0] > 0.5 > table.p_cold[1]


def test_text_that_looks_like_a_formula_stays_text(b2m):
    write_training_table(tag="=1+1")
    b2m("fit train.csv --out model.pt")
    for name in ("out.csv", "out.xlsx"):
        b2m(f"predict model.pt train.csv --out {name}")
    assert pd.read_csv("out.csv").tags[0] == "'=1+1"
    cell = openpyxl.load_workbook("out.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate missing.arff", "No such file"),
        ("simulate --model b2n", "Did you mean 'b2m'"),
        ("simulate --budget 0", "--budget"),
        ("simulate --budgit 5", "--budgit"),
        ("simulate --strategy random --strategy-option eta=1", "random has no options"),
        ("simulate --model-option n_component=3", "Did you mean 'n_components'"),
        ("simulate --model-option n_components", "NAME=VALUE"),
        ("simulate --model br_svm --model-option C=low", "C must be a number"),
        ("simulate missing.arff --model br_svm --strategy label_covariance", "one of b2m, b2m_paper, cbm"),
        ("simulate --out train.csv", "train.csv"),
        ("fit train.csv", "--out"),
        ("fit train.csv --out train.csv", "overwrite"),
        ("predict train.csv train.csv --out out.csv", "not a model"),
        ("predict model.pt train.csv --out out.doc", ".xlsx"),
    ],
)
def test_a_mistake_gets_one_line(b2m, line, message):
    write_training_table()
    status, out, err = b2m(line)
    assert status != 0
    assert out == ""
    assert err.count("\n") == 1
    assert message in err


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "b2m_torch", "simulate", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "label_covariance" in result.stdout
    assert "torch" not in [line.split("|")[-1].strip() for line in result.stderr.splitlines()]


def test_a_study_with_a_failed_run_says_so_in_its_status(b2m, monkeypatch):
    monkeypatch.setattr("b2m_torch.strategies.entropy.Entropy.select", lambda *_: 1 / 0)
    Path("s.toml").write_text(
        'datasets = ["synthetic"]\nmethods = ["frequency/entropy", "miml"]\nseeds = [0]\nbudget = 50'
    )
    status, out, err = b2m("study s.toml --out results")
    assert status == 1
    assert "miml/mutual_information" in out
    assert "Failed: frequency/entropy on synthetic, seed 0: ZeroDivisionError" in err
    assert Path("results/report.html").exists()


def test_the_device_is_passed_on_and_a_missing_one_gets_one_line(b2m):
    write_training_table()
    assert b2m("fit train.csv --out model.pt --device cpu")[0] == 0
    for line in ("simulate", "fit train.csv --out other.pt", "predict model.pt train.csv --out out.csv", "study"):
        status, _, err = b2m(f"{line} --device cuda:99")
        assert status != 0
        assert "The device 'cuda:99' cannot be used" in err


@pytest.mark.parametrize("command", ["predict", "passages", "analysis-table"])
def test_the_help_names_every_kind_of_table_that_is_written(b2m, command):
    _, output, _ = b2m(f"{command} --help")
    assert [suffix for suffix in TABLE_OUTPUTS if suffix not in output] == []
