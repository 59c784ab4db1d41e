"""Tables as LaTeX and Markdown. Names from data stay text."""

import re

from pylatexenc.latexencode import unicode_to_latex

from b2m_torch._utils.markdown import escaped
from b2m_torch.studies.tables import Table


def as_latex(table: Table) -> str:
    """A `tabular` that needs the package booktabs."""

    def cell(text: str, bold: bool = False) -> str:
        text = unicode_to_latex(_one_line(text), unknown_char_warning=False)
        text = re.sub(r"^-(?=\d)", "$-$", text).replace("|", r"\textbar{}")
        # Braces keep a row that starts with [ or * from being read as an option of the line break before it.
        return rf"\textbf{{{text}}}" if bold else f"{{{text}}}" if text.startswith(("[", "*")) else text

    body = [" & ".join(cell(*pair) for pair in row) + r" \\" for row in table.rows]
    lines = [
        f"% {_one_line(table.title)}. {_one_line(table.caption)}",
        rf"\begin{{tabular}}{{{'l' * table.n_names}{'r' * table.cells.shape[1]}}}",
        r"\toprule",
        " & ".join(map(cell, table.header)) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def as_markdown(table: Table) -> str:
    def cell(text: str, bold: bool = False) -> str:
        text = escaped(text)
        return f"**{text}**" if bold else text

    rule = ["---"] * table.n_names + ["--:"] * table.cells.shape[1]
    rows = [map(cell, table.header), rule, *([cell(*pair) for pair in row] for row in table.rows)]
    grid = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{cell(table.title, bold=True)}. {cell(table.caption)}\n\n{grid}"


def _one_line(text: str) -> str:
    return " ".join(text.split())
