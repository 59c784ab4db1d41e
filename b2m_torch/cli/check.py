"""b2m check"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from b2m_torch.cli.ask import BatchSize, Guidelines, ModelName, TokenBudget, Url, teacher_at
from b2m_torch.cli.labelling import Person
from b2m_torch.cli.shared import Device, Embeddings, Encoding, Header, Project, open_project
from b2m_torch.teachers.replies import BATCH_SIZE


def check(
    project: Project,
    out: Annotated[Path, Option(help="The sheet to write, such as checks.xlsx or checks.csv.")],
    data: Annotated[Path | None, Argument(help="Another file to vouch for. Without it, the project's items.")] = None,
    n: Annotated[int, Option("-n", "--number", min=1, help="How many tags.")] = 200,
    precision: Annotated[float, Option(help="The precision that you will ask of b2m predict.")] = 0.9,
    to_check: Annotated[bool, Option("--to-check", help="Take what the promise holds back, likeliest first.")] = False,
    by: Person = None,
    url: Url = None,
    llm: ModelName = None,
    guidelines: Guidelines = None,
    batch_size: BatchSize = BATCH_SIZE,
    token_budget: TokenBudget = None,
    share: Annotated[float | None, Option(help="For a cascade: the share that the LLM is asked about.")] = None,
    embeddings: Embeddings = None,
    encoding: Encoding = None,
    header: Header = None,
    device: Device = "cpu",
) -> None:
    """Hand out single tags to answer with yes or no. They vouch for a precision, and are corrected in the result."""
    sheet = open_project(project, device).check(
        n,
        out,
        precision=precision,
        items=data,
        to_check=to_check,
        by=by,
        teacher=teacher_at(url, llm, guidelines, batch_size, project=project, token_budget=token_budget),
        share=share,
        embeddings=embeddings,
        encoding=encoding,
        header=header,
    )
    print(f"Wrote {len(sheet):,} checks to {out}")
    print(sheet.attrs["help"])
    print(f"Then teach it. b2m predict --precision {precision:g} says what is vouched for, and whether to check more.")
