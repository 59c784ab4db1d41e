"""scripts/run knows when to install the encoders' packages, and scripts/test lints new JavaScript."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from b2m_torch import LabellingProject

ROOT = Path(__file__).parent.parent
has_encoder = runpy.run_path(str(ROOT / "scripts" / "needs_encoder.py"))["has_encoder"]


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
@pytest.mark.parametrize("has_one", [False, True])
def test_a_project_and_its_tagger_tell_whether_they_have_an_encoder(has_one, tiny_encoder, tmp_path):
    texts, encoder = ["I was charged twice", "The parcel is late"], tiny_encoder if has_one else None
    project = LabellingProject.create(tmp_path / "project", texts, labels=["billing", "parcel"], encoder=encoder)
    project.export(tmp_path / "tagger.pt")
    assert has_encoder(project.folder) == has_encoder(tmp_path / "tagger.pt") == has_one


def test_studies_tell_too_and_other_arguments_need_none(tmp_path):
    (tmp_path / "broken.pt").write_text("no archive")
    assert has_encoder(ROOT / "studies" / "collections.toml")
    for other in (ROOT / "studies" / "gp_b2m_eta.toml", tmp_path / "broken.pt", tmp_path, "--out", "x" * 5000):
        assert not has_encoder(Path(other))


def test_biome_makes_exceptions_only_of_files_that_exist():
    patterns = json.loads((ROOT / "biome.json").read_text())["files"]["includes"]
    exceptions = [pattern[1:] for pattern in patterns if pattern.startswith("!") and not pattern.startswith("!!")]
    assert exceptions
    assert [name for name in exceptions if not (ROOT / name).is_file()] == []


GOOD = "export const same = (a, b) => a === b;\n"
BAD = "export const same = (a, b) => a == b;\n"


@pytest.mark.skipif(
    not (shutil.which("node") and (ROOT / ".venv" / "biome" / "node_modules").is_dir()),
    reason="scripts/test installs Biome, where Node is on PATH",
)
@pytest.mark.parametrize(
    ("name", "code", "passes"),
    [
        ("b2m_torch/web/static/new.js", GOOD, True),
        ("b2m_torch/web/static/new.js", BAD, False),
        ("b2m_torch/web/static/new.js", GOOD.replace(" = ", "="), False),
        ("b2m_torch/web/static/new.js", GOOD + "const unused = 1;\n", False),
        ("docs/site/app.js", BAD, False),
        ("b2m_torch/web/static/app.js", BAD, True),
        (".venv/lib/new.js", BAD, True),
        ("site/new.js", BAD, True),
        ("build/new.js", BAD, True),
    ],
)
def test_new_javascript_is_linted(name, code, passes, tmp_path):
    shutil.copy(ROOT / "biome.json", tmp_path)
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text(code)
    command = ["bash", "-ec", 'source "$0"; lint_javascript', str(ROOT / "scripts" / "environment.sh")]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode == 0) == passes, result.stderr
