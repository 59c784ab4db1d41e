"""b2m ask"""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from b2m_torch._utils.progress import watching
from b2m_torch.cli.shared import Device, Project, open_project, print_table, printable
from b2m_torch.errors import InputError, listed, note
from b2m_torch.teachers.replies import BATCH_SIZE, money

if TYPE_CHECKING:
    from b2m_torch.teachers.llm import LLM

Url = Annotated[str | None, Option(help="An OpenAI-compatible endpoint. Texts go there. A key comes from B2M_LLM_KEY.")]
ModelName = Annotated[str | None, Option("--model", metavar="NAME", help="The LLM's name at that endpoint.")]
Guidelines = Annotated[Path | None, Option(help="A text file with the team's guidelines, for the prompt.")]
BatchSize = Annotated[int, Option(min=1, help="The most items in a request to the LLM. With 1, none can sway another.")]
TokenBudget = Annotated[int | None, Option(min=1, help="The most tokens for the job; else twice its stated size.")]
Price = Annotated[float | None, Option(min=0, help="Of a million tokens, to show the job's cost.")]


def teacher_at(
    url: str | None,
    model: str | None,
    guidelines: Path | None,
    batch_size: int,
    *,
    project: Path | None = None,
    **options: Any,
) -> "LLM | None":
    """With no file of guidelines, a project's own are taken."""
    from b2m_torch.io.files import open_text, reading
    from b2m_torch.teachers.llm import LLM

    if not url and not model and not guidelines:
        return None
    if not url or not model:
        raise InputError("An LLM needs --url and --model, such as --url http://localhost:11434/v1 --model llama3.1.")
    if guidelines:
        with reading(guidelines), open_text(guidelines, None) as text:
            options["guidelines"] = text.read()
    elif project and project.is_dir():
        from b2m_torch.labelling.store.database import transaction

        with transaction(project) as store:
            options["guidelines"] = store.settings().get("guidelines") or ""
        if options["guidelines"]:
            note("The project's guidelines go into the prompt. --guidelines replaces them.")
    return LLM(url, model=model, batch_size=batch_size, **options)


def ask(
    project: Project,
    url: Url = None,
    model: ModelName = None,
    n: Annotated[int, Option("-n", min=1, help="The most items to ask about.")] = 400,
    guidelines: Guidelines = None,
    nearest: Annotated[int, Option(min=0, help="Answered items to show it with each batch.")] = 0,
    batch_size: BatchSize = BATCH_SIZE,
    parallel: Annotated[int, Option(min=1, help="Requests at once.")] = 4,
    timeout: Annotated[float, Option(help="Seconds for a reply.")] = 120,
    token_budget: TokenBudget = None,
    price: Price = None,
    shortlist: Annotated[int | None, Option(min=1, help="List only so many likely tags for each item.")] = None,
    again: Annotated[bool, Option("--again", help="Take the items that were left with no guess too.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the prompt and the job's size, and send nothing.")] = False,
    examples: Annotated[bool, Option("--examples", help="Ask for made-up examples, and send no item.")] = False,
    verdict: Annotated[bool, Option("--verdict", help="Compare the LLM, the model and mixes on the audit.")] = False,
    add_guesses: Annotated[Path | None, Option(help="Guesses that you have: a table of id and guess.")] = None,
    add_examples: Annotated[
        Path | None, Option(help="Made-up texts that you have: a table of text and labels.")
    ] = None,
    device: Device = "cpu",
) -> None:
    """Let an LLM guess the tags of the items that teach most. Its guesses never count as answers."""
    if sum(map(bool, (examples, verdict, add_guesses or add_examples))) > 1 or (
        dry_run and (add_guesses or add_examples)
    ):
        raise InputError("Give only one of --examples, --verdict and files to add. Files have no --dry-run.")
    options: dict[str, Any] = {"n_nearest": nearest, "n_parallel": parallel, "timeout": timeout}
    options |= {"token_budget": token_budget, "price": price, "shortlist": shortlist}
    teacher = teacher_at(url, model, guidelines, batch_size, project=project, **options)
    opened = open_project(project, device)
    if add_guesses:
        print(f"Took {opened.add_guesses(add_guesses):,} guesses.")
    if add_examples:
        print(f"Took {opened.add_examples(add_examples):,} examples.")
    if verdict and not dry_run:
        _print_verdict(opened.verdict(teacher))
    elif add_guesses or add_examples:
        return
    elif teacher is None:
        raise InputError("Name the LLM, as in --url http://localhost:11434/v1 --model llama3.1. Nothing was sent.")
    elif dry_run:
        size = opened.size_of_asking(teacher, n, of="examples" if examples else "verdict" if verdict else "guesses")
        print("\n".join(map(printable, size["prompt"].splitlines())), end="\n\n")
        if size["columns"]:
            print(f"Of each item, the teacher would get only {listed(size['columns'])}.")
        cost = "" if size["cost"] is None else f", and cost {money(size['cost'])}"
        what = "{items:,} items would take about {calls:,} calls and {tokens:,} tokens".format(**size)
        print(" ".join(filter(None, [f"{what}{cost}.", size["long_texts"], "Nothing was sent."])))
    else:
        with watching(
            lambda step, _: print(f"\r{step:<78}\r" * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)
        ):
            asked = opened.ask_for_examples(teacher) if examples else opened.ask(teacher, n, again=again)
        what = "examples" if examples else "guesses"
        cost = "" if asked.cost is None else f", which cost {money(asked.cost)}"
        print(f"{asked.guessed:,} {what} came in {asked.calls:,} calls, for {asked.tokens:,} tokens{cost}.")
        if asked.in_parts:
            print(asked.about_parts)
        if asked.gaps.total() and not asked.guessed:
            raise InputError("The LLM gave nothing to learn from.")
        if asked.stopped and not token_budget:
            raise InputError("The job did not finish.")


def _print_verdict(verdict: dict[str, Any]) -> None:
    def row(way: dict[str, Any]) -> dict[str, Any]:
        figures = {
            name: "{value:.2f} ({low:.2f} to {high:.2f})".format(**way[name]) if way[name] else ""
            for name in ("f1", "precision", "recall")
        }
        return (
            {"way": way["name"]}
            | figures
            | {name: "" if way[name] is None else f"{way[name]:,}" for name in ("calls", "tokens")}
        )

    print(f"On the audit's {verdict['items']:,} items, with 95% intervals. Calls and tokens are for 1,000 items.")
    print_table(list(map(row, verdict["ways"])))
    for way in verdict["ways"]:
        print(textwrap.fill(f"{way['name']}: {way['in_words']}", 100, subsequent_indent="  "))
    print()
    print(textwrap.fill(verdict["in_words"], 100))
    enough = next(way for way in verdict["ways"] if way["way"] == verdict["enough"])
    if enough["can_run"] and enough["share"]:
        print(f"To tag that way, give b2m predict the same LLM and --share {enough['share']:g}.")
