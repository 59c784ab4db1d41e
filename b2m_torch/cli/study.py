"""b2m study"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from b2m_torch.cli.shared import Device
from b2m_torch.errors import InputError

QUICK_STUDY = Path(__file__).parent.parent / "studies" / "quick.toml"
FILE_HELP = "A TOML file, or mosaics for a study of a small network. Without one, a quick study on synthetic data."


def study(
    file: Annotated[Path | None, Argument(help=FILE_HELP)] = None,
    out: Annotated[Path, Option(help="The folder for the report. Runs that it holds are reused.")] = Path("b2m-study"),
    jobs: Annotated[int, Option(min=1, help="Local processes, with one thread each.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to send the runs to.")] = None,
    allow_imports: Annotated[
        bool, Option("--allow-imports", help="Let the file name code as file.py:name, which is then run.")
    ] = False,
    device: Device = "cpu",
) -> None:
    """Compare methods on data sets, and write a report."""
    from b2m_torch.studies.runner import run_study

    result = run_study(
        file or QUICK_STUDY,
        out,
        jobs=jobs,
        scheduler=scheduler,
        device=device,
        allow_imports=allow_imports,
        progress=lambda line: print(line, file=sys.stderr),
    )
    print(f"{result.summary}\n\nReport:      {out / 'report.html'}\nEvery round: {out / 'results.csv'}")
    for run, cause in result.failures.items():
        print(f"Failed: {run}: {cause}", file=sys.stderr)
    if result.failures:
        raise InputError(f"{len(result.failures)} of the runs failed. The same command tries them again.")
