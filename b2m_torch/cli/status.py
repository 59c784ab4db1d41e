"""b2m status"""

import json
import textwrap
from typing import Annotated, Any

from typer import Option

from b2m_torch.cli.shared import Project, open_project, print_scores, print_table, printable

FIGURES = {
    "suggestions_f1": ("Micro F1 of the suggested tags", ".2f"),
    "macro_auc": ("Macro AUC (0.5 is chance)", ".2f"),
    "micro_ap": ("Micro average precision", ".2f"),
    "gain_over_frequency": ("Log loss saved against tag frequency", ".1%"),
    "gain_from_doubling": ("Log loss saved by the later half of the answers", ".1%"),
}
VERDICTS = {
    "yes": "More labels are worth it.",
    "little": "More labels now help little.",
    "unclear": "It is not clear whether more labels still help.",
}
LATEST_BATCHES = 8


def status(
    project: Project, as_json: Annotated[bool, Option("--json", help="Print all of it as JSON.")] = False
) -> None:
    """Show the counts of a project, its quality so far, and whether more labels still help."""
    from b2m_torch.data.scheme import ONE_TAG_EACH

    report = open_project(project).status()
    if as_json:
        print(json.dumps(report, indent=1))
        return
    print(f"{report['labelled']:,} of {report['pool']:,} items are labelled, and {report['out']:,} are out.")
    others = {"audited": "answered in audits", "disputed": "in dispute", "postponed": "postponed", "removed": "removed"}
    others["partly_labelled"] = "with single tags only"
    others["breaking_groups"] = "with no tag of a group, or several, for review"
    counts = [f"{report[name]:,} {words}" for name, words in others.items() if report[name]]
    print(f"Also: {', '.join(counts)}.\n" if counts else "")
    if report["teacher"]:
        _teacher(report["teacher"])
    if report["tuned"]:
        print("The encoder is fine-tuned. Its say shrinks as more answers come, until you tune again.\n")
    if report["one_tag_each"]:
        print(ONE_TAG_EACH, end="\n\n")
    print_table([{"tag": tag, **counts} for tag, counts in report["tags"].items()])
    if report["never_seen"] and report["labelled"]:
        print(printable(f"Never seen: {'; '.join(report['never_seen'])}"), end="\n\n")
    batches = report["batches"]
    print_table([_batch_row(batch) for batch in batches if batch["out"] or batch in batches[-LATEST_BATCHES:]])
    if report["agreement"]:
        _agreement(report["agreement"])
    if any(report["checks"].values()):
        print("Checks: {yes:,} yes, {no:,} no, {unsure:,} unsure, and {out:,} out.\n".format(**report["checks"]))
    if report["audit"]:
        _audit(report["audit"])
    _quality(report["quality"], is_audited=bool(report["audit"]))


def _audit(audit: dict[str, Any]) -> None:
    whose = "The model with its teacher's guesses" if audit["new_items"] else "Today's model"
    print_scores(audit, f"{whose}, on the tags that nobody has judged: by the audit's {audit['items']:,} random items")
    if f1 := audit["new_items"] and audit["new_items"]["f1"]:
        print("On items with no guess, such as new ones, F1 is {value:.2f} ({low:.2f} to {high:.2f}).\n".format(**f1))
    if limits := audit["scope"]["limits"]:
        print(textwrap.fill(f"About the audit: {printable(limits)}", 100), end="\n\n")


def _teacher(teacher: dict[str, Any]) -> None:
    words = ["Beside the answers: {guessed:,} guesses and {examples:,} made-up examples.".format(**teacher)]
    if teacher["outdated"]:
        words.append(f"{teacher['outdated']:,} guesses are an earlier teacher's, or older than the tags.")
    words += [f"No guess for {n:,}: {cause}." for cause, n in teacher["gaps"].items()]
    print(textwrap.fill(" ".join(words), 100), end="\n\n")


def _batch_row(batch: dict[str, Any]) -> dict[str, Any]:
    f1 = "" if batch["micro_f1"] is None else f"{batch['micro_f1']:.2f}"
    row = {
        "batch": batch["number"],
        "day": batch["time"][:10],
        "kind": batch["kind"],
        "by": batch["by"],
        "labelled before": batch["labelled_before"],
    }
    return row | {"out": batch["out"], "micro F1": f1, "file": batch["path"] or ""}


def _agreement(agreement: dict[str, Any]) -> None:
    print(f"Agreement on the {agreement['items']:,} items that two people answered. Alpha: 1 is perfect, 0 is chance.")
    if agreement["pairs"]:
        whole = agreement["whole_items"]
        print("They differ in some tag on {differing:,} of {items:,} ({share:.0%}).".format(**whole), end=" ")
        print(f"Alpha for whole items: {_alpha(whole)}.\n")
        _people(agreement)
    print_table([{"tag": tag, **own, "alpha": _alpha(own)} for tag, own in agreement["tags"].items()])


def _people(agreement: dict[str, Any]) -> None:
    print_table(
        [
            {"pair": " and ".join(own["people"]), "items": own["items"], "differing": own["differing"]}
            | {"alpha": _alpha(own)}
            for own in agreement["pairs"]
        ]
    )
    if len(agreement["people"]) == 2:
        print("It takes a third person to tell whose the errors are.\n")
        return
    rows = []
    for person, own in agreement["people"].items():
        others = "" if own["among_others"] is None else f"{own['among_others']:.0%}"
        shares = {"differs from another": f"{own['share']:.0%}", "the others, among themselves": others}
        rows.append({"person": person, "items": own["items"]} | shares)
    print_table(rows)
    for person in agreement["stand_out"]:
        print(f"{printable(person)} differs from the others clearly more often than they do from each other.\n")


def _alpha(figures: dict[str, Any]) -> str:
    return "too few examples" if figures["alpha"] is None else f"{figures['alpha']:.2f}"


def _quality(quality: dict[str, Any] | None, *, is_audited: bool) -> None:
    if quality is None:
        print("There is no estimate of quality yet. It needs 20 answers.")
        return
    if not is_audited and quality["micro_f1"]:
        words = f"The model believes that its micro F1 is about {quality['micro_f1']['value']:.2f}."
        words += " That is no measurement. For figures that you can sign off, run b2m audit."
        print(textwrap.fill(words, 100), end="\n\n")
    if not is_audited and quality["suggestions_f1"]:
        print(f"The suggestions for the latest {quality['scored']} answers, with 95% intervals:")
        for name, (title, form) in FIGURES.items():
            if figure := quality[name]:
                print(f"  {title:<49}{figure['value']:>6{form}}  ({figure['low']:{form}} to {figure['high']:{form}})")
        print(textwrap.fill(quality["bias"], 100), end="\n\n")
    gain = "{value:.3f} to micro F1 ({low:.3f} to {high:.3f})".format(**quality["next_100"])
    print(f"The next 100 answers are likely to add {gain}. {VERDICTS[quality['more_labels_help']]}")
