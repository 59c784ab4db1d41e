from pathlib import Path

import pytest

from b2m_torch import DataWarning, InputError, run_study
from b2m_torch.studies.plan import read_study

PAPER_STUDIES = sorted(Path(__file__).parents[2].glob("studies/*_b*.toml"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budgt": 5}, "Did you mean 'budget'"),
        ({"methods": ["b2m", "br_logistc"]}, "Method 2: .*Did you mean 'br_logistic'"),
        ({"methods": ["b2m/entrpy"]}, "Did you mean 'entropy'"),
        ({"methods": ["br_svm/label_covariance"]}, "needs a mixture"),
        ({"methods": [{"model": "b2m", "option": {}}]}, "Did you mean 'options'"),
        ({"methods": [{"model": "b2m_paper", "sweep": {"etta": [1]}}]}, "Did you mean 'eta'"),
        ({"methods": [{"model": "b2m_paper", "sweep": {"rho": [0.5, -1]}}]}, "rho must be"),
        ({"methods": [{"model": "b2m_paper", "sweep": {"rho": 0.5}}]}, "must be a list"),
        ({"methods": [{"model": "miml", "options": {"noise": 1}}]}, "Write model.noise or strategy.noise"),
        ({"methods": [{"strategy": "random"}]}, "needs a model"),
        ({"methods": ["b2m", "b2m/variance_reduction"]}, "given twice"),
        ({"methods": "b2m"}, "square brackets"),
        ({"datasets": ["topics.npz", "enorn"]}, "Data set 2: .*Did you mean 'enron'"),
        ({"datasets": ["missing.arff"]}, "No such file"),
        ({"seeds": [0, 0]}, "given twice"),
        ({"seeds": [-1]}, "seed must be"),
        ({"budget": "many"}, "budget must be"),
        ({"initial": 31}, "more than the budget"),
        ({"sizes": [10]}, "budget does not apply"),
        ({"reference": "b2m/varience_reduction"}, "Did you mean 'b2m/variance_reduction'"),
        ({"metric": "macro_aux"}, "Did you mean 'macro_auc'"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(settings, change, message):
    with pytest.raises(InputError, match=message):
        run_study(settings | change, "out")
    assert not Path("out").exists()


def test_a_sweep_makes_one_method_for_each_combination_and_frequency_is_added(settings):
    method = {"model": "b2m_paper", "options": {"n_components": 3}, "sweep": {"eta": [0, 10], "rho": [0, 0.5]}}
    *swept, frequency = read_study(settings | {"methods": [method]}).methods
    made = [entry.make({"seed": 7}) for entry in swept]
    assert [(strategy.eta, model.settings.rho) for model, strategy in made] == [(0, 0), (0, 0.5), (10, 0), (10, 0.5)]
    assert {(model.settings.n_components, model.settings.seed) for model, _ in made} == {(3, 7)}
    assert frequency.name == "frequency/random"


def test_paths_start_at_the_file_which_may_come_from_windows(folder, monkeypatch):
    text = 'datasets = ["topics.npz", {source = "big.arff", optional = true}]\r\nmethods = ["b2m"]\r\nbudget = 20'
    (folder / "study.toml").write_bytes(text.encode("utf-8-sig"))
    monkeypatch.chdir(folder.parent)
    with pytest.warns(DataWarning, match="big.arff is not there"):
        study = read_study(folder / "study.toml")
    assert (list(study.data), study.absent) == (["topics"], ["big"])


def test_broken_toml_names_its_line(folder):
    Path("study.toml").write_text("seeds = [0]\nmethods = [b2m]\n")
    with pytest.raises(InputError, match=r"study\.toml: .*line 2"):
        read_study("study.toml")


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
@pytest.mark.parametrize("path", PAPER_STUDIES, ids=lambda path: path.stem)
def test_the_papers_studies_are_valid(path, monkeypatch):
    from b2m_torch import MultiLabelDataset, synthetic_dataset

    data = synthetic_dataset(1500)
    monkeypatch.setattr(
        "b2m_torch.studies.reading.read_named",
        lambda source, *_: MultiLabelDataset(data.x, data.y, data.label_names, name=source),
    )
    assert len(read_study(path).methods) > 2
