"""Whether a project's claims hold whatever came before them, over seeded stories of a simulated team.

The team and the judge are in tests/stories. To look into one failure, pass its seed with --stories 1.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))  # first, as this script has the package's name

from stories.story import Story, tell
from stories.tally import failures, tally


def summarise(stories: list[Story]) -> None:
    rates = tally(stories)["failure_rate"]
    quality = np.nanpercentile([story.micro_f1 for story in stories], [10, 50, 90])
    print(tally(stories, ["family", "kind"]).round(3).to_string())
    print("\nsize is an interval's mean width, or the mean recall under a promise.")
    print("True micro F1, at the 10th, 50th and 90th percentile:", quality.round(2))
    print(f"Promises broken: {rates.get('promise', np.nan):.1%} of those given (at most 10%)")
    print(f"Intervals that hold: {1 - rates.get('interval', np.nan):.1%} (93% or more)")
    print(f"Reports with a false finding: {rates.get('report', np.nan):.1%} (at most 5%)")
    print(f"Crashes: {sum(len(story.crashes) for story in stories)} (none)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stories", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()

    start = time.perf_counter()
    stories = []
    for seed in range(options.first_seed, options.first_seed + options.stories):
        stories.append(tell(seed))
        print(failures(stories[-1:]) or f"Seed {seed}: every claim holds", flush=True)
    seconds = time.perf_counter() - start

    print("\nRefusals:")
    for message, count in Counter(message for story in stories for message in story.refusals).most_common():
        print(f"{count:5} {message}")
    print(f"\n{len(stories)} stories, at {seconds / len(stories):.1f} s each\n")
    summarise(stories)


if __name__ == "__main__":
    main()
