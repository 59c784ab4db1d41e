"""Collections, given splits, noise, and what baselines get."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from problems import TAGS, WORDS, tickets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import rbf_kernel

from b2m_torch import InputError, Tagger, run_study
from b2m_torch.data.loaders import as_rows
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.kernel import RowKernel
from b2m_torch.studies.plan import read_study
from b2m_torch.studies.splits import with_noise

pytestmark = pytest.mark.usefixtures("no_figures")
DESCRIBED = {tag: " ".join(WORDS[tag][:2]) for tag in TAGS}


@pytest.fixture
def table(folder):
    items, truth = tickets(80)
    table = items.assign(labels=["; ".join(tags) or "none" for tags in truth.values()])
    table = table.assign(id=[f"f{row % 11}-{row}" for row in range(80)], part=["Test "] * 30 + ["train"] * 50)
    table.to_csv("items.csv", index=False)
    return table


def study(*methods, **entry):
    data = {"source": "items.csv", "tags": DESCRIBED, "text_column": "text", "labels": "labels"} | entry
    return {"datasets": [data], "methods": list(methods or ["b2m"]), "sizes": ["all"]}


def data_of(settings):
    (data,) = read_study(settings).encoded(Path("cache")).data.values()
    return data


def test_a_collections_score_is_a_taggers_and_each_text_is_encoded_once(table, minilm, monkeypatch):
    seen, encode = [], TextEncoder.items
    monkeypatch.setattr(TextEncoder, "items", lambda encoder, texts: seen.extend(texts) or encode(encoder, texts))
    settings = study("b2m", "br_svm", "tag_logistic", encoder=minilm, split_column="part") | {"seeds": [0, 1]}
    result = run_study(settings, "out")
    run_study(settings | {"seeds": [2]}, "out")
    assert not result.failures
    assert len(seen) == len(set(seen)) > 80
    pool, test = table.iloc[30 + np.random.default_rng(0).permutation(50)], table[:30]
    p = Tagger(DESCRIBED, encoder=minilm).fit(pool["text"], pool["labels"]).predict_proba(test["text"])
    y = test["labels"].str.get_dummies("; ")[TAGS]
    assert result.table["micro_ap"][0] == pytest.approx(average_precision_score(y, p, average="micro"), abs=1e-3)


def test_the_tags_texts_teach_a_baseline_and_cost_no_answer(table):
    methods = [{"model": "tag_logistic", "tag_examples": given, "name": str(given)} for given in (True, False)]
    result = run_study(study(*methods) | {"sizes": [3]}, "out")
    scores = result.table.groupby("method", observed=True)["macro_auc"].mean()
    assert set(result.table["labelled"]) == {3}
    assert scores["True"] > scores["False"] + 0.1


@pytest.mark.parametrize("source", ["topics.npz", "synthetic", None])
def test_on_axes_a_baseline_sees_what_the_defaults_kernel_does(table, source):
    data = data_of(study() | ({"datasets": [source]} if source else {}))
    given, on_axes = (data.split(0, 40, form, tag_examples=False) for form in ("given", "axes"))
    kernel = RowKernel().of_pool(as_rows(given.pool), torch.device("cpu"))
    expected = kernel(*(kernel.embed(as_rows(rows)) for rows in (given.test, given.pool))).detach().numpy()
    assert rbf_kernel(on_axes.test, on_axes.pool, gamma=0.25) == pytest.approx(expected, abs=1e-3)


def test_a_test_set_is_the_same_by_column_by_file_and_by_position(table):
    table[30:].to_csv("train.csv", index=False)
    table[:30].to_csv("test.csv", index=False)
    for entry in ({"split_column": "part"}, {"source": "train.csv", "test": "test.csv"}, {"test": range(30)}):
        data = data_of(study(**entry))
        for seed in (0, 1):
            pool, test = data.rows(seed, None)
            assert [data.raw[row] for row in test] == table["text"][:30].tolist()
            assert sorted(data.raw[row] for row in pool) == sorted(table["text"][30:])


def test_the_column_of_a_split_is_no_feature(folder):
    table = pd.DataFrame({"size": np.linspace(0, 1, 20), "fold": [1, 2] * 10, "label_a": [0, 0, 1, 1] * 5})
    table.to_csv("numbers.csv", index=False)
    data = data_of(study() | {"datasets": [{"source": "numbers.csv", "labels": ["label_a"], "folds": "fold"}]})
    assert data.x.shape == (20, 1)


@pytest.mark.parametrize(("train_folds", "pools"), [(None, 11), (1, 11), (2, 5)])
def test_each_fold_has_one_turn(table, train_folds, pools):
    entry = {"folds": "id", "fold_pattern": r"f(\d+)-"} | ({"train_folds": train_folds} if train_folds else {})
    result = run_study(study("frequency", **entry), "out")
    runs = [json.loads(Path("out/runs", f"{key}.json").read_text()) for key in result.table["run"]]
    expected = [
        {*range(train_folds * turn, train_folds * (turn + 1))} if train_folds else {*range(11)} - {turn}
        for turn in range(pools)
    ]
    assert [{row % 11 for row in run["rounds"][0]["rows"]} for run in runs] == expected
    assert f"{result.table['log_loss'].mean():.2f} ±" in result.summary


def test_noise_keeps_each_labels_rate_and_spares_the_test_rows(table):
    y = (np.random.default_rng(0).random((100_000, 3)) < [0.01, 0.3, 0.3]).astype(float)
    y[:, 2] = np.nan
    noisy = with_noise(y, 0.2, seed=0)
    assert noisy[:, :2].mean(0) == pytest.approx(y[:, :2].mean(0), rel=0.06)
    assert [noisy[y[:, label] == 1, label].mean() for label in (0, 1)] == pytest.approx([0.8, 0.8], abs=0.04)
    assert np.isnan(noisy[:, 2]).all()
    clean, spoiled = (data_of(study() | {"label_noise": share}) for share in (0, 0.3))
    first, second = (data.split(0, None, "items", tag_examples=False) for data in (clean, spoiled))
    assert (first.test_labels == second.test_labels).all()
    assert (first.pool_labels != second.pool_labels).any()
    assert clean.checksum != spoiled.checksum


def test_images_run_in_other_processes_with_no_encoder_there(folder, image_encoders):
    for row in range(20):
        Image.new("RGB", (16, 16), (row * 12, 0, 255 - row * 12)).save(f"{row}.png")
    pd.DataFrame({"image": [f"{row}.png" for row in range(21)], "labels": ["cold"] * 10 + ["warm"] * 11}).to_csv(
        "images.csv", index=False
    )
    data = {"source": "images.csv", "encoder": image_encoders["clip"]}
    methods = ["b2m", "tag_logistic", {"model": "br_svm", "inputs": "embeddings"}]
    with pytest.warns(UserWarning, match="20.png"):
        result = run_study({"datasets": [data], "methods": methods, "sizes": [10], "seeds": [0]}, "out", jobs=2)
    assert not result.failures
    assert (result.table.query("model != 'frequency'")["macro_auc"] > 0.8).all()


def test_setfit_runs_at_its_own_sizes_and_is_left_out_of_the_final_scores(table, minilm):
    pytest.importorskip("setfit")
    method = {"model": "setfit", "sizes": [8], "options": {"num_iterations": 1}}
    result = run_study(study("b2m", method, encoder=minilm) | {"seeds": [0], "sizes": [20]}, "out")
    assert not result.failures
    (row,) = result.table.query("model == 'SetFit'").itertuples()
    assert (row.labelled, "setfit" in result.summary) == (8, False)
    assert row.macro_auc > 0.7


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"folds": "id", "fold_pattern": "g(.)"}, "'f0-0' names no fold"),
        ({"folds": [0, 1]}, "2 entries, for 80 rows"),
        ({"folds": "prt"}, "Did you mean 'part'"),
        ({"folds": "part", "train_folds": 2}, "only 2 folds"),
        ({"split_column": "id"}, "says test"),
        ({"folds": "id", "test": [1]}, "not both"),
        ({"train_folds": 1}, "needs folds"),
        ({"label_noise": 2}, "label_noise must be"),
        ({"source": "topics.npz"}, "no table of texts"),
    ],
)
def test_a_mistake_in_a_data_set_is_named(table, entry, message):
    with pytest.raises(InputError, match=message):
        read_study(study(**entry))


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
@pytest.mark.parametrize("name", ["collections", "folds"])
def test_the_shipped_studies_of_collections_are_valid(table, name):
    Path("data/banking").mkdir(parents=True)
    pd.concat([table.drop(columns="part")] * 12).to_csv("data/banking/items.csv", index=False)
    pd.DataFrame({"tag": TAGS, "description": "a"}).to_csv("data/banking/tags.csv", index=False)
    Path("study.toml").write_text((Path(__file__).parents[2] / "studies" / f"{name}.toml").read_text())
    assert "Logistic regression" in [method.name for method in read_study("study.toml").methods]


@pytest.fixture
def with_rules(folder):
    """A study whose tag list has a group and a parent, which no answer names."""
    tags = ["calm", "angry", "bored", "refund"]
    rows = [(f"{tags[n % 3]} word{n % 7}", tags[n % 3] + "; refund" * (n % 2)) for n in range(40)]
    pd.DataFrame(rows, columns=["text", "labels"]).to_csv("items.csv", index=False)
    Path("tags.csv").write_text("tag,group,parent\ncalm,mood,\nangry,mood,\nbored,mood,\nrefund,,money\nmoney,,\n")
    return study("b2m", "tag_logistic", LogisticRegression(), tags="tags.csv") | {"seeds": [0]}


def test_every_method_is_held_to_a_tag_lists_groups_and_parents(with_rules):
    def off(y, p, tags):
        return max(abs(p[:, :3].sum(1) - 1).max(), abs(tags[:, :3].sum(1) - 1).max(), abs(y[:, 3] - y[:, 4]).max())

    result = run_study(with_rules | {"measures": {"off": off}, "label_noise": 0.3}, "out")
    assert not result.failures
    assert result.table["off"].tolist() == pytest.approx([0] * 4, abs=1e-5)


def test_rules_count_in_the_checksum_and_noise_moves_a_groups_label_to_a_rival(with_rules):
    data = data_of(with_rules)
    assert data.checksum != replace(data, scheme=replace(data.scheme, groups={})).checksum
    y = np.eye(3)[np.arange(3000) % 3]
    noisy = with_noise(y, 0.2, 0, [[0, 1, 2]])
    assert (noisy.sum(1) == 1).all()
    assert (noisy != y).any(1).mean() == pytest.approx(0.2, abs=0.02)
