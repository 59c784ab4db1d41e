"""How long a saved tagger takes for one short text, once it is loaded. It is fitted to 500 items of a collection."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from b2m_torch import Tagger, load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with items.csv and tags.csv, as for tagging.py")
    parser.add_argument("--encoder")
    arguments = parser.parse_args()
    items, tags = (pd.read_csv(arguments.folder / name, keep_default_na=False) for name in ("items.csv", "tags.csv"))
    texts, answers = items["text"].tolist(), items["labels"].replace("", "none")
    tagger = Tagger(dict(tags.to_numpy()), encoder=arguments.encoder).fit(texts[:500], answers[:500], unlabeled=texts)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        tagger.save(path := Path(folder) / "tagger.pt")
        tagger, times = load(path), []
        for text in texts[-101:]:
            start = time.perf_counter()
            tagger.predict([text])
            times.append(1000 * (time.perf_counter() - start))
        print(f"Median {np.median(times[1:]):.0f} ms, slowest {max(times[1:]):.0f} ms")


if __name__ == "__main__":
    main()
