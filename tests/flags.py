"""Which flags a message names that its reader cannot pass."""

import re

from typer.main import get_command

from b2m_torch.cli import app

COMMANDS = {
    name: {"--help", *(flag for own in command.params for flag in (*own.opts, *own.secondary_opts))}
    for name, command in get_command(app).commands.items()
}
EVERY_FLAG = {"--version"}.union(*COMMANDS.values())


def wrong_flags(text, command=None):
    """A flag belongs to the last command that its sentence names, or else to `command`, or without one to any."""
    wrong = []
    for sentence in re.split(r"\n|(?<=[.?]) ", text):
        allowed = COMMANDS.get(command, EVERY_FLAG)
        for named, other_program, flag in re.findall(
            r"\bb2m (\w+)|(dask worker)|(?<![^\s(])(--[a-z][a-z-]*)", sentence
        ):
            if other_program:
                break
            allowed = COMMANDS.get(named, allowed)
            if flag and flag not in allowed:
                wrong.append(flag)
    return wrong
