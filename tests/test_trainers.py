"""The examples for Lightning and the Hugging Face Trainer learn, and their checkpoints predict."""

import runpy
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

EXAMPLES = Path(__file__).parent.parent / "examples"


def lightning_state():
    (file,) = Path("checkpoints").glob("*.ckpt")
    return torch.load(file)["state_dict"]


def trainer_state():
    (file,) = Path("checkpoints").glob("*/model.safetensors")
    return load_file(file)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(("name", "saved"), [("lightning_module", lightning_state), ("hf_trainer", trainer_state)])
def test_a_network_learns_in_a_trainer_and_its_checkpoint_predicts(name, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, before, after = runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](n_rows=192, epochs=5)
    assert after < 0.8 * before

    model.cpu()
    x = torch.randn(5, 8, requires_grad=True)
    p = model.head(model.net(x)).probabilities
    p.sum().backward()
    assert x.grad.abs().sum() > 0

    model.head.fit(torch.randn(9, 4), torch.eye(9, 19))
    model.load_state_dict(saved())
    assert_close(model.head(model.net(x)).probabilities, p)
