"""Keys for each item, and what is learned, when a scripted person who knows the truth labels in Chromium.

The collection is as in tagging.py. A third of it is held out, and the same pool is labelled in batches of 25 too.
"""

import argparse
import shutil
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from playwright.sync_api import Page, sync_playwright
from vouching import Job

from b2m_torch import LabellingProject
from b2m_torch.evaluation.metrics import METRICS, evaluate

N_ANSWERS = 200


def answer(page: Page, truth: set[str]) -> int:
    """The keys that it takes: a digit for one of the first nine tags, and else letters until the tag comes first."""
    names, keys = page.locator(".tag .name"), []
    listed, ticked = names.all_text_contents(), set(page.locator("[aria-checked=true] .name").all_text_contents())

    def press(key: str) -> None:
        keys.append(key)
        page.keyboard.press(key)

    for tag in sorted(ticked ^ truth) if truth else ():
        if tag in listed[:9]:
            press(str(listed.index(tag) + 1))
            continue
        for letter in tag:
            press(letter)
            if names.first.text_content() == tag:
                break
        for key in ("ArrowUp", "Space", "Escape") if tag in ticked else ("Enter",):  # Enter never unticks
            press(key)
    press("Enter" if truth else "0")
    return len(keys)


def through_the_page(job: Job, folder: Path, seconds: float) -> list[int]:
    server, link = protocol.open_page(folder)
    try:
        with sync_playwright() as playwright:
            page, keys = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
            page.set_default_timeout(600_000)  # the first item waits for the encoder
            page.goto(link)
            for _ in range(N_ANSWERS):
                item = page.locator("[aria-busy=false] .shown").get_attribute("data-item")
                time.sleep(seconds)
                keys.append(answer(page, set(job.y.columns[job.y.loc[item] == 1])))
                page.locator(f".shown[data-item={item}]").wait_for(state="detached")
            return keys
    finally:
        server.terminate()
        server.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--seconds", type=float, default=0.2, help="that the person spends on an item")
    options, keys, scores = parser.parse_args(), [], []
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
            job = Job(options.folder, Path(name, "sheets"), options.encoder, seed, 1 / 3)
            folder = shutil.copytree(job.project.folder, Path(name, "page"))
            keys += through_the_page(job, folder, options.seconds)[100:]
            job.label(N_ANSWERS)
            y, projects = (
                job.y.loc[job.test].to_numpy(float),
                {"Page": LabellingProject(folder), "Batches": job.project},
            )
            scores.append({way: evaluate(y, job.predicted(project, job.test)[0]) for way, project in projects.items()})
    median, high = np.percentile(keys, [50, 90])
    print(f"Keys for answers 100 to 200: median {median:g}, mean {np.mean(keys):.1f}, 90th percentile {high:g}")
    protocol.print_header(["200 answers", *METRICS.values()])
    for way, row in (sum(pd.DataFrame(own).T for own in scores) / len(scores)).iterrows():
        protocol.print_row(way, *row.map("{:.3f}".format))


if __name__ == "__main__":
    main()
