"""One story: a seed decides the collection and the steps, the team takes them, and the judge has the last word."""

import tempfile
import textwrap
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from b2m_torch import DataWarning, InputError
from stories import judge, steps
from stories.team import Team

Step = Callable[[Team], str]

# A step is in a story with this chance. One that is listed twice can happen twice.
CHANCES: list[tuple[Step, float]] = [
    (steps.audit, 0.92),
    (steps.audit, 0.25),
    (steps.extend_until_vouched, 0.15),
    (steps.top_up, 0.2),
    (steps.finish_sheets, 0.3),
    (steps.label_a_batch, 0.4),
    (steps.import_answers, 0.15),
    (steps.hunt, 0.4),
    (steps.search, 0.2),
    (steps.merge, 0.2),
    (steps.set_a_parent, 0.25),
    (steps.add_items, 0.35),
    (steps.add_items, 0.1),
    (steps.remove_items, 0.35),
    (steps.ask_a_teacher, 0.25),
    (steps.dispute, 0.25),
    (steps.restore, 0.2),
    (steps.check, 0.35),
    (steps.work_off_to_check, 0.15),
]
LATE_TAGS: list[tuple[Step, float]] = [(steps.add_a_tag, 0.2), (steps.add_a_group, 0.15)]  # at most one of them
ENDINGS: list[tuple[Step, float]] = [(steps.top_up, 0.6), (steps.check, 0.4), (steps.hunt, 0.15)]


@dataclass
class Story:
    seed: int
    steps: list[str] = field(default_factory=list)
    claims: list[judge.Claim] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # the messages of input errors
    crashes: list[str] = field(default_factory=list)  # the tracebacks of all other exceptions
    micro_f1: float = np.nan


def plot(seed: int) -> list[Step]:
    """Some first answers, steps in a random order, and what a team does before it hands in its results."""
    rng = np.random.default_rng([seed, 2])
    opening = steps.label_at_random if rng.random() < 0.6 else steps.import_answers
    middle = [step for step, chance in CHANCES if rng.random() < chance]
    middle += [step for step, chance in LATE_TAGS if rng.random() < chance][:1]
    rng.shuffle(middle)
    ending = [step for step, chance in ENDINGS if rng.random() < chance]
    return [opening, *middle, *ending]


def tell(seed: int) -> Story:
    """Play the story of this seed in a temporary folder, and judge what the project then claims."""
    story = Story(seed)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=DataWarning):
        team = Team(Path(folder) / "project", seed)
        story.steps.append(f"create({len(team.present)} items, {team.truth.loc[team.present, 'text'].nunique()} texts)")
        for number, step in enumerate(plot(seed)):
            team.rng = np.random.default_rng([seed, 3, number])  # so that one step's draws do not shift the next's
            with _recording(story, step.__name__):
                story.steps.append(f"{step.__name__}({step(team)})")
        for judgement in judge.JUDGEMENTS:
            with _recording(story, judgement.__name__):
                story.claims.extend(judgement(team))
        with _recording(story, "micro_f1"):
            story.micro_f1 = judge.micro_f1(team)
    return story


@contextmanager
def _recording(story: Story, name: str) -> Iterator[None]:
    """Go on after an exception. An input error with a message is a refusal, and any other is a crash."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) and str(error):
            story.steps.append(f"{name}(refused)")
            story.refusals.append(f"{name}: {textwrap.shorten(str(error), 160)}")
        else:
            story.steps.append(f"{name}(crashed)")
            story.crashes.append(traceback.format_exc())
