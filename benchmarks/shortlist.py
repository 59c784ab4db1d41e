"""What a shortlist of tags saves and loses. A server on loopback replays recorded guesses, less the unlisted tags.

A real model might pick a listed tag in the place of one that is missing. Tokens are counted as four characters each.
"""

import argparse
import json
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd

from b2m_torch import LLM, LabellingProject
from b2m_torch.teachers.prompts import LONGEST_TEXT

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from servers import Request, Server

N_ASKED = 400


def run(folder: Path, shortlist: int | None, encoder: str | None, seed: int) -> dict[str, float]:
    items, guesses = (
        pd.read_csv(folder / name, dtype=str, keep_default_na=False) for name in ("items.csv", "guesses.csv")
    )
    items = items.merge(guesses).sample(frac=1, random_state=seed).replace({"labels": {"": "none"}})
    recorded = dict(zip(items["text"].str.strip().str[:LONGEST_TEXT], items["guess"].str.split("; "), strict=True))

    def replay(request: Request) -> object:
        said = []
        for item in request.data["items"]:
            tags = [tag for tag in recorded[item["text"]] if f'- "{tag.rstrip("?")}"' in request.prompt]
            perhaps = [tag[:-1] for tag in tags if tag.endswith("?")]
            said.append({"id": item["id"], "sure": [tag for tag in tags if not tag.endswith("?")], "perhaps": perhaps})
        return request.reply(json.dumps({"items": said}), n_read=len(request.prompt) // 4)

    test, pool = items[: len(items) // 3][["id", "text", "labels"]], items[len(items) // 3 :][["id", "text"]]
    with tempfile.TemporaryDirectory() as place, Server(replay) as server, warnings.catch_warnings(action="ignore"):
        project = LabellingProject.create(place, pool, labels=folder / "tags.csv", encoder=encoder, seed=seed)
        llm = LLM(server.url, model="recorded", shortlist=shortlist)
        asked = project.ask(llm, N_ASKED)
        scores = [project.predict(test, **how).attrs["scores"] for how in ({}, {"teacher": llm, "share": 1})]
    alone, helped = (own["overall"]["f1"]["value"] for own in scores)
    return {
        "guesses": asked.guessed,
        "calls": asked.calls,
        "tokens": asked.tokens,
        "student's F1": alone,
        "with the LLM on all": helped,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--shortlists", nargs="+", type=int, default=[12, 5])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    results = {n or "all": run(options.folder, n, options.encoder, options.seed) for n in (None, *options.shortlists)}
    print(pd.DataFrame(results).T.round(3).to_string())


if __name__ == "__main__":
    main()
