"""What became of the items in some sheets."""

from dataclasses import dataclass, field

from b2m_torch.errors import how, listed
from b2m_torch.labelling.store import states

OVERRIDE = " To take them, pass --override.", ""


@dataclass
class TeachingResult:
    """The ids of the items in the sheets, by what became of them."""

    new: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)  # a correction or a settlement has come since the sheet
    blank: list[str] = field(default_factory=list)
    postponed: list[str] = field(default_factory=list)
    not_postponed: list[str] = field(default_factory=list)
    taken_back: list[str] = field(default_factory=list)  # the answer rules out a tag that it does not name
    disputed: list[str] = field(default_factory=list)  # another person has answered otherwise
    incomplete: list[str] = field(default_factory=list)  # the answer gives no tag of some group
    checks: dict[str, int] = field(default_factory=dict)  # how many rows of checks say yes, no or unsure, or are blank
    disputed_checks: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [
            f"New answers: {len(self.new)}. Changed: {len(self.changed)}. "
            f"Skipped: {len(self.unchanged)} known already, {len(self.blank)} blank."
        ]
        if self.checks:
            lines = lines if self.new or self.changed or self.unchanged or self.blank else []
            lines.append("Checks: {yes} yes, {no} no, {unsure} unsure, {blank} blank.".format(**self.checks))
        for ids, line in (
            (self.changed, "Changed: {}."),
            (self.outdated, f"Left as they were corrected or settled since: {{}}.{how(*OVERRIDE)}"),
            (self.postponed, "Postponed: {}."),
            (self.not_postponed, f"Not postponed: {{}}. {states.WHY_NOT_POSTPONED}"),
            (self.taken_back, "A refused parent's children, or a group's other tag, were taken back from {}."),
            (self.disputed, "People disagree on {}. b2m review lists them first."),
            (self.disputed_checks, "People disagree on checks of {}, which now count as unsure. --override settles."),
            (self.incomplete, "No tag of a group is given to {}. That stays unknown, and b2m review lists them first."),
        ):
            if ids:
                lines.append(line.format(listed(ids)))
        return "\n".join(lines)
