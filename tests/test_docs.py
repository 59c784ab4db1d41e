"""The manual's Python examples, its commands and the example scripts run."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import b2m_torch
from b2m_torch.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RELEASED = ROOT / "tests" / "stored" / "manual_1"  # its examples must run unchanged in every later release
ALL_PAGES = [*PAGES, *sorted(ROOT.glob("tests/stored/manual_*/*.md"))]  # each folder has the pages that changed


def name_of(page):
    return f"{page.parent.name}/{page.name}"


def examples(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def files(page):
    """The name and content of each block that names a file after its language."""
    return examples(page, r"\w+ ([\w.]+)")


def pages_to_run(language):
    """Those with such examples. Of pages whose examples and files are the same to the letter, only the first."""
    pages = {}
    for page in ALL_PAGES:
        if code := examples(page, language):
            pages.setdefault((tuple(code), tuple(files(page))), page)
    return list(pages.values())


@pytest.fixture
def in_folder(page, tmp_path, monkeypatch):
    """An empty folder, but for the page's files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # ppi_py would take ten seconds to compile
    for name, content in files(page):
        Path(name).write_text(content, encoding="utf-8")


@pytest.mark.parametrize("page", pages_to_run("python"), ids=name_of)
def test_a_pages_examples_run_in_order(page, in_folder):
    namespace = {}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", pages_to_run("console"), ids=name_of)
def test_a_pages_commands_run_in_order(page, in_folder):
    for line in "".join(examples(page, "console")).splitlines():
        with pytest.raises(SystemExit, match=r"^0$"):
            main(shlex.split(line.removeprefix("b2m ")))


# Today's script and the released one, which is one run while they are the same.
TRAINING_SCRIPTS = {path.read_bytes(): path for path in (RELEASED / "train.py", ROOT / "examples" / "train.py")}


@pytest.mark.parametrize("script", TRAINING_SCRIPTS.values(), ids=name_of)
def test_the_training_script_beats_label_frequency(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["train.py"])
    losses = runpy.run_path(str(script))["main"]()
    assert losses["GPB2M"] < 0.7 * losses["LabelFrequency"]


def test_the_cnn_learns_through_the_head():
    main = runpy.run_path(str(ROOT / "examples" / "cnn.py"))["main"]
    untrained, trained = (main(n_images=128, epochs=epochs)["B2MHead"][0] for epochs in (0, 20))
    assert trained < 0.7 * untrained


def test_at_most_eight_modules_lie_loose_at_the_top():
    assert len(list((ROOT / "b2m_torch").glob("*.py"))) <= 8


def test_links_lead_to_files():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_every_public_name_exists_and_is_in_the_manual():
    """In a process of its own, where each name is imported as a user's first use would."""
    program = "import b2m_torch; print(*(getattr(b2m_torch, name).__name__ for name in b2m_torch.__all__))"
    names = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert names == b2m_torch.__all__
    assert set(names) <= {word for page in PAGES for word in re.findall(r"\w+", page.read_text(encoding="utf-8"))}
