"""The manual builds as a site that has a reference, and needs no network."""

import re
import subprocess
import sys
from pathlib import Path

from typer.main import get_command

import b2m_torch
from b2m_torch.cli import app

ROOT = Path(__file__).parent.parent


def test_the_site_builds_with_no_broken_link_and_loads_nothing_from_elsewhere(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr

    pages = {page.relative_to(tmp_path).as_posix(): page.read_text("utf-8") for page in tmp_path.rglob("*.html")}
    for name, page in pages.items():
        assert not re.findall(r'<(?:script|link|img|iframe)\b[^>]*(?:src|href)="(?:https?:)?//', page), name
        assert "```" not in page, name
    for name in (*b2m_torch.__all__, "LabellingProject.report", "GPB2M.partial_fit"):
        assert f'id="b2m_torch.{name}"' in pages["reference/python.html"]
    for name in get_command(app).commands:
        assert f"Usage: b2m {name} " in pages["reference/commands.html"]
