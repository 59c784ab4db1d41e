"""b2m explain"""

from typing import Annotated

from typer import Argument, Option

from b2m_torch.cli.shared import Device, Project, open_project, printable


def explain(
    project: Project,
    item: Annotated[str, Argument(help="The item's id.")],
    tag: Annotated[str | None, Option(help="Without one, each tag that the model suggests.")] = None,
    device: Device = "cpu",
) -> None:
    """Show the words, hints and answered items behind a tag, and a long text's passage. Effects are in log odds."""
    for reason in open_project(project, device).explain(item, tag):
        verdict = "suggested" if reason["suggested"] else "not suggested"
        lines = [f"{reason['tag']}: {verdict}, p = {reason['probability']:.2f}"]
        if passage := reason["passage"]:
            place = f"characters {passage['start']:,} to {passage['end']:,}"
            page = f"page {passage['page']}, " if passage.get("page") else ""
            lines.append(f"  Passage, the model's choice ({page}{place}):")
            lines.append(f"    {' '.join(passage['text'].split())}")
        for kind in ("words", "hints"):
            effects = ", ".join(f"{name} {effect:+.1f}" for name, effect in reason[kind].items())
            lines += [f"  {kind.capitalize()}: {effects}"] * bool(effects)
        lines += ["  Nearest answered items:"] * bool(reason["nearest"])
        for near in reason["nearest"]:
            text = near["passage"] or near["text"]
            lines.append(f"    {'has it  ' if near['has_tag'] else 'lacks it'}  {near['item_id']}  {text[:90]}")
        print("\n".join(map(printable, lines)), end="\n\n")
