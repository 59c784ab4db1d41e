"""scripts/run knows when to install the encoders' packages."""

import runpy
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
