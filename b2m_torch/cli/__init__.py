"""The `b2m` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import sys
import warnings
from functools import cache
from importlib import metadata
from typing import Annotated, NoReturn

import typer

from b2m_torch.cli import analysis, labelling, publishing, themes, web
from b2m_torch.cli.advice import usable_advice
from b2m_torch.cli.ask import ask
from b2m_torch.cli.check import check
from b2m_torch.cli.compare import compare
from b2m_torch.cli.explain import explain
from b2m_torch.cli.fit import fit
from b2m_torch.cli.passages import passages
from b2m_torch.cli.predict import predict
from b2m_torch.cli.shared import printable
from b2m_torch.cli.simulate import simulate
from b2m_torch.cli.status import status
from b2m_torch.cli.study import study
from b2m_torch.cli.tags import tags
from b2m_torch.errors import Faults, InputError

app = typer.Typer(
    help="Pick the items worth labelling, and learn many labels from few of them.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(f"b2m {metadata.version('b2m_torch')}")
        raise typer.Exit


app.command("open")(web.open_page)
app.command()(labelling.init)
app.command()(themes.themes)
app.command("next")(labelling.next_batch)
app.command()(labelling.teach)
app.command()(ask)
app.command()(labelling.tune)
app.command()(status)
app.command()(predict)
app.command()(labelling.review)
app.command()(labelling.audit)
app.command()(check)
app.command()(analysis.shares)
app.command()(analysis.drift)
app.command()(analysis.report)
app.command()(publishing.analysis_table)
app.command()(publishing.codebook)
app.command()(explain)
app.command()(passages)
app.command()(tags)
app.command()(labelling.export)
app.command()(labelling.add)
app.command()(labelling.remove)
app.command()(labelling.postpone)
app.command()(labelling.release)
app.command()(labelling.history)
app.command()(labelling.restore)
app.command()(simulate)
app.command()(study)
app.command()(fit)
app.command()(compare)
app.command()(web.serve)


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run a command. A user's mistake ends it with one line on standard error."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # Importing torch makes a million lasting objects. Sweeping them again and again, and at the end, costs a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):  # redirected on Windows, they would have a code page without most scripts
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")

    def advised(message: object) -> str:
        return usable_advice(printable(message), flags_of(arguments[0]))

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"Note: {advised(message)}", file=sys.stderr)
        try:
            sys.exit(app(arguments or ["--help"], prog_name="b2m", standalone_mode=False) or 0)
        except typer.TyperException as error:
            _fail(f"{error.format_message()} See --help.", status=2)
        except Faults as error:
            _fail(*map(advised, str(error).splitlines()))
        except (KeyboardInterrupt, typer.Abort):
            _fail("Stopped.", status=130)
        except InputError as error:
            _fail(advised(error))
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
        except MemoryError:
            _fail("The machine ran out of memory. Use fewer rows or labels.")


@cache
def flags_of(command: str) -> set[str]:
    """None but --help, if there is no such command."""
    commands = typer.main.get_group(app).commands
    parameters = commands[command].params if command in commands else []
    return {"--help", *(flag for own in parameters for flag in (*own.opts, *own.secondary_opts))}


def _fail(*lines: str, status: int = 1) -> NoReturn:
    print("Error:", "\n  ".join(map(printable, lines)), file=sys.stderr)
    sys.exit(status)
