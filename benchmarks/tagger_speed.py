"""How long a saved tagger takes for one short text that is new to it. It is fitted to 500 items of a collection."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import protocol

from b2m_torch import Tagger, load

N_TIMED = 200


def milliseconds(folder: Path, encoder: str | None) -> list[float]:
    items, tags = (pd.read_csv(folder / name, keep_default_na=False) for name in ("items.csv", "tags.csv"))
    items = items.sample(frac=1, random_state=0)
    texts, answers = items["text"].tolist(), items["labels"].replace("", "none")
    tagger = Tagger(dict(tags.to_numpy()), encoder=encoder).fit(texts[:500], answers[:500], unlabeled=texts[:-N_TIMED])
    with tempfile.TemporaryDirectory() as saved:
        tagger.save(path := Path(saved) / "tagger.pt")
        tagger, times = load(path), []
    for text in [texts[0], *texts[-N_TIMED:]]:
        start = time.perf_counter()
        tagger.predict([text])
        times.append(1000 * (time.perf_counter() - start))
    return times[1:]  # the first call loads the encoder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="with items.csv and tags.csv, as for tagging.py")
    parser.add_argument("--encoder")
    arguments = parser.parse_args()
    protocol.print_header(["Collection", "Median, ms", "95th percentile"])
    for folder in arguments.folders:
        with warnings.catch_warnings(action="ignore"):
            times = milliseconds(folder, arguments.encoder)
        protocol.print_row(folder.name, *(f"{figure:.0f}" for figure in np.percentile(times, [50, 95])))


if __name__ == "__main__":
    main()
