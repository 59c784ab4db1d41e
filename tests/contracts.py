"""Made-up long texts, in which one known sentence says each tag."""

import numpy as np
import pandas as pd

CLAUSES = {
    "insurance": "=The supplier keeps insurance 😀 against fire and theft.",
    "audit": "The buyer may audit the books <b>once</b> a year.",
    "renewal": "A renewal for twelve months follows by itself.",
}
FILLER = ["party", "goods", "notice", "price", "delivery", "term", "law", "court", "written", "day", "🚚", "𠀀"]


def filler(generator, n_sentences):
    return [f"Both agree on {' '.join(generator.choice(FILLER, 9))} here." for _ in range(n_sentences)]


def contracts(n_rows, n_sentences=40, seed=0):
    """A table of id, title and text, and each id's tags. Some titles are blank, and every third text is HTML."""
    generator = np.random.default_rng(seed)
    truth = {f"c{row}": [tag for tag in CLAUSES if generator.random() < 0.5] for row in range(n_rows)}
    texts = []
    for row, tags in enumerate(truth.values()):
        sentences = [*filler(generator, n_sentences), *(CLAUSES[tag] for tag in tags), *filler(generator, 8)]
        paragraphs = [f"<p>{sentence.replace('<', '&lt;')}</p>" for sentence in sentences]
        texts.append(" ".join(sentences) if row % 3 else f"<html><body>{''.join(paragraphs)}</body></html>")
    titles = [f"📄 Agreement {row}" * (row % 4 > 0) for row in range(n_rows)]
    return pd.DataFrame({"id": list(truth), "title": titles, "text": texts}), truth
