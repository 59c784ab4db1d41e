"""b2m tags"""

from typing import Annotated

from typer import Option

from b2m_torch.cli.shared import Project, open_project, print_table, printable
from b2m_torch.errors import InputError

Pair = tuple[str, str] | None


def tags(
    project: Project,
    rename: Annotated[Pair, Option(metavar="OLD NEW", help="Sheets may go on using the old name.")] = None,
    merge: Annotated[str | None, Option(metavar="TAGS", help="Tags to make one, separated by commas.")] = None,
    into: Annotated[str | None, Option(metavar="TAG", help="The merged tag's name.")] = None,
    remove: Annotated[str | None, Option(metavar="TAG")] = None,
    describe: Annotated[Pair, Option(metavar="TAG TEXT", help="The model learns from a description too.")] = None,
    parent: Annotated[Pair, Option(metavar="TAG PARENT", help="The tag implies its parent. '' is none.")] = None,
    group: Annotated[
        Pair, Option(metavar="NAME TAGS", help="Exactly one of the tags applies. '' ends the group.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Take the last change back.")] = False,
) -> None:
    """List a project's tags, after one change if you name any."""
    if sum(change is not None for change in (rename, merge, remove, describe, parent, group, undo or None)) > 1:
        raise InputError("Make one change at a time.")
    if (merge is None) != (into is None):
        raise InputError("--merge and --into go together.")
    opened = open_project(project)
    if rename is not None:
        opened.rename_tag(*rename)
    elif merge is not None and into is not None:
        opened.merge_tags(merge, into=into)
    elif remove is not None:
        opened.remove_tag(remove)
    elif describe is not None:
        opened.describe_tag(*describe)
    elif parent is not None:
        opened.set_parent(*parent)
    elif group is not None:
        opened.set_group(*group)
    elif undo:
        print(printable(f"Undone: {opened.undo_tag_change()}."), end="\n\n")
    print_table(opened.tags().to_dict("records"))
