"""MkDocs hooks. They add the pages that lie outside docs/, and a reference made of docstrings and commands' help."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files
from typer.main import get_command

import b2m_torch
from b2m_torch.cli import app

ROOT = Path(__file__).parent.parent
# The other members of these classes serve the package itself.
MEMBERS = {"LLM": "[prompt]", "Views": "false"}


def python_reference() -> str:
    options = {name: f"\n    options: {{members: {own}, inherited_members: {own}}}" for name, own in MEMBERS.items()}
    entries = [f"::: b2m_torch.{name}{options.get(name, '')}" for name in b2m_torch.__all__]
    return "\n\n".join(["# Python names", "All are imported from `b2m_torch`.", *entries])


def command_reference() -> str:
    group, parts = get_command(app), ["# Commands' options", "This is what `b2m COMMAND --help` prints."]
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=f"b2m {name}", terminal_width=90)
        parts += [f"## b2m {name}", f"```text\n{command.get_help(context)}\n```"]
    return "\n\n".join(parts)


def example_scripts() -> str:
    parts = ["# Example scripts"]
    for path in sorted(ROOT.glob("examples/*.py")):
        parts += [f"## {path.stem}", f"```python {path.name}\n{path.read_text(encoding='utf-8')}```"]
    return "\n\n".join(parts)


def on_files(files: Files, config: Any) -> Files:
    pages = {
        "index.md": (ROOT / "README.md").read_text(encoding="utf-8"),
        "CHANGELOG.md": (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"),
        "CONTRIBUTING.md": (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"),
        "reference/python.md": python_reference(),
        "reference/commands.md": command_reference(),
        "reference/examples.md": example_scripts(),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """The pages are written to be read in the repository. On the site, they all lie in one folder."""
    markdown = re.sub(r"\]\((docs|\.\.)/", "](", markdown).replace("](README.md", "](index.md")
    markdown = re.sub(r"\]\(examples/(\w+)\.py\)", r"](reference/examples.md#\1)", markdown)
    markdown = re.sub(r"(?<=`\w)\\\|(?=\w`)", "|", markdown)  # only GitHub needs a bar in a table's code escaped
    return re.sub(r"^```(\w+) ([\w.]+)$", r'```\1 title="\2"', markdown, flags=re.MULTILINE)
