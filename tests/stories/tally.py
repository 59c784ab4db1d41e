"""Rates over many stories, and their failures in words."""

import pandas as pd

from stories.judge import Claim
from stories.story import Story


def tally(stories: list[Story], by: str | list[str] = "family") -> pd.DataFrame:
    """How many claims were asked for, given and failed. `size` is the mean width, or the recall under a promise."""
    claims = pd.DataFrame([claim for story in stories for claim in story.claims], columns=Claim._fields)
    claims["given"] = claims["holds"].notna()
    claims["failed"] = claims["holds"].eq(False)
    table = claims.groupby(by).agg(
        asked=("given", "size"), given=("given", "sum"), failed=("failed", "sum"), size=("size", "mean")
    )
    return table.assign(given_rate=table["given"] / table["asked"], failure_rate=table["failed"] / table["given"])


def failures(stories: list[Story]) -> str:
    """For each story with a false claim or a crash: its seed, its steps, and what went wrong."""
    lines = []
    for story in stories:
        wrong = [f"{claim.family}, {claim.kind}: {claim.detail}" for claim in story.claims if claim.holds is False]
        if wrong or story.crashes:
            lines.append(f"Seed {story.seed}: {' > '.join(story.steps)}")
            lines += [f"    {line}" for line in wrong + story.crashes]
    return "\n".join(lines)
