"""Themes, shares and drift on collections as in tagging.py, with MiniLM. Their tags stand in for people.

BERTopic and ppi_py run beside ours if they are installed.
"""

import argparse
import tempfile
import time
import warnings
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from scipy.stats import beta
from sklearn.metrics import average_precision_score

from b2m_torch import LabellingProject
from b2m_torch.analysis.drift import MOST_EARLIER, drift
from b2m_torch.analysis.shares import Census
from b2m_torch.analysis.splits import split
from b2m_torch.data.items import Items
from b2m_torch.data.sentences import passage_spans
from b2m_torch.evaluation.sample import NEVER, Sample
from b2m_torch.features.vector_cache import encoded
from b2m_torch.io.tag_lists import read_tag_list
from b2m_torch.labelling.analysing.drifting import Side, compare

N_THEMES, N_THEMED, N_ANSWERS, N_AUDITED, N_NEW = 40, 1200, 200, 200, 400
COMMON = 0.02
NON_ANSWERS = ["No comment", "no comments.", "n/a", "N/A", "-", "", "Nothing", "nothing really", "Don't know", "None"]
DISCLAIMER = (
    "\n\nThis message is confidential and is meant for the addressee alone. "
    "If it has reached you in error, please tell the sender and delete it."
)


def read(folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    items = pd.read_csv(folder / "items.csv", dtype=str, keep_default_na=False)
    names = read_tag_list(folder / "tags.csv").names
    return items, items["labels"].str.get_dummies(";").reindex(columns=names, fill_value=0).to_numpy(float)


def themes(folder: Path, place: Path, _: argparse.Namespace) -> None:
    """For each tag on 2% of the items, the best F1 of any theme; then the mean."""
    items, y = (own[:N_THEMED] for own in read(folder))
    y, project = y[:, y.mean(0) >= COMMON], LabellingProject.create(place, items[["id", "text"]], encoder="english")
    found = [np.column_stack([items["id"].isin(ids) for ids in project.themes(N_THEMES)["item_ids"]])]
    if find_spec("bertopic"):
        from bertopic import BERTopic
        from umap import UMAP

        vectors = encoded(project._snapshot().features.encoder, texts := items["text"].tolist(), None, "texts")
        for size in (10, 5):  # its default, and one that reaches 40 topics
            reducer = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=0)
            model = BERTopic(nr_topics=N_THEMES + 1, min_topic_size=size, umap_model=reducer)
            topics = model.fit_transform(texts, vectors)[0]
            assigned = (
                model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors)
                if -1 in topics
                else topics
            )
            found += [np.equal.outer(own, np.arange(N_THEMES + 1)) for own in (topics, assigned)]
    scores = [(2 * y.T @ members / (y.sum(0)[:, None] + members.sum(0))).max(1).mean() for members in found]
    protocol.print_row(folder.name, f"ours {scores[0]:.3f}", *(f"{own:.3f}" for own in scores[1:]))


def survey(folder: Path, place: Path, options: argparse.Namespace) -> None:
    """The measure of `themes` on 800 texts, a third of them with a disclaimer, among 400 non-answers.

    It also counts the themes that are mostly non-answers, or mostly texts with the disclaimer.
    """
    items, y = (own[:800] for own in read(folder))
    generator = np.random.default_rng(options.seed)
    is_signed = generator.random(len(items)) < 1 / 3
    texts = [*items["text"].where(~is_signed, items["text"] + DISCLAIMER), *generator.choice(NON_ANSWERS, 400)]
    encoder = None if options.no_encoder else "english"
    table = pd.DataFrame({"id": map(str, range(len(texts))), "text": texts})
    project = LabellingProject.create(place, table, text_column="text", encoder=encoder, seed=options.seed)
    members = np.column_stack([table["id"].isin(ids) for ids in project.themes(N_THEMES)["item_ids"]])
    real, y = members[: len(items)], y[:, y.mean(0) >= COMMON]
    f1 = (2 * y.T @ real / (y.sum(0)[:, None] + members.sum(0))).max(1).mean()
    protocol.print_row(
        folder.name,
        f"{f1:.3f}",
        f"{np.sum(real.sum(0) < members.sum(0) / 2)} of non-answers",
        f"{np.sum(real[is_signed].sum(0) > 0.8 * members.sum(0))} of the disclaimer",
    )


def kept_themes(folder: Path, place: Path, options: argparse.Namespace) -> None:
    """Each common tag's best theme is kept under its own name. The mean average precision, as answers come."""
    items, y = (own[:N_THEMED] for own in read(folder))
    encoder = None if options.no_encoder else "english"
    project = LabellingProject.create(place, items[["id", "text"]], encoder=encoder, seed=options.seed)
    themes = project.themes(N_THEMES)
    members = np.column_stack([items["id"].isin(ids) for ids in themes["item_ids"]])
    y = y[:, y.mean(0) >= COMMON]
    f1 = 2 * y.T @ members / (y.sum(0)[:, None] + members.sum(0))  # (L, T)
    best = {theme: f1[:, theme].argmax() for theme in np.unique(f1.argmax(1)) if f1[:, theme].max() > 0.4}
    names = np.array(project.keep_themes(themes.iloc[list(best)]))
    y = y[:, list(best.values())]
    order = np.random.default_rng(options.seed).permutation(len(items))
    taught, tested, scores = order[:50], order[50:], []
    for rows in ([], taught):
        if len(rows):
            project.teach({items["id"][row]: names[y[row] == 1].tolist() for row in rows})
        p = project.predict()[[f"p_{name}" for name in names]].to_numpy()
        scores.append(f"{average_precision_score(y[tested], p[tested]):.3f} after {len(rows)}")
    protocol.print_row(folder.name, *scores)


def many_themes(folder: Path, place: Path, options: argparse.Namespace) -> None:
    """50,000 texts, each made of the halves of two."""
    words, generator = [text.split() for text in read(folder)[0]["text"]], np.random.default_rng(0)
    pairs = ((words[one], words[other]) for one, other in generator.integers(len(words), size=(50_000, 2)))
    start, texts = (
        time.process_time(),
        [" ".join(one[: len(one) // 2 + 1] + other[len(other) // 2 :]) for one, other in pairs],
    )
    project, made = LabellingProject.create(place, texts, encoder="english"), time.process_time()
    project.themes(N_THEMES)
    seconds = f"{made - start:.0f} s to encode", f"{time.process_time() - made:.0f} s for themes"
    protocol.print_row(folder.name, *seconds, f"{protocol.peak_gigabytes():.1f} GB")


def audited(p: np.ndarray, known: np.ndarray, y: np.ndarray, audit: np.ndarray, groups: list) -> Census:
    """The census after a plain audit of these rows, in their order."""
    is_free = np.isnan(known).all(1)
    until = np.where(is_free, len(audit), NEVER)
    until[audit] = np.arange(len(audit))
    sample = Sample.of(audit, until[audit], until, np.zeros(len(y), bool))
    return Census(
        p=p,
        y=np.where(sample.is_drawn[:, None], y, known),
        is_present=np.ones(len(y), bool),
        is_answered=~is_free | sample.is_drawn,
        is_in_scope=np.broadcast_to(is_free[:, None], y.shape),
        sample=sample,
        groups=groups,
    )


def shares(folder: Path, place: Path, options: argparse.Namespace) -> None:
    """How often intervals hold the truth, and their summed width over that of the audit's own exact intervals."""
    (items, y), generator = read(folder), np.random.default_rng(options.seed)
    project = LabellingProject.create(
        place, items[["id", "text"]], labels=folder / "tags.csv", encoder="english", seed=options.seed
    )
    truth = items.replace({"labels": {"": "none"}}).set_index("id")["labels"]
    for _ in range(N_ANSWERS // 25):
        project.teach(truth[project.next(25)["item_id"]].to_dict())
    snapshot, is_rare, results = project._snapshot(), y.mean(0) < COMMON, dict[str, list]()
    p, known = snapshot.pool_predicted.p, snapshot.answers.of(np.arange(len(y)))
    free = np.flatnonzero(np.isnan(known).all(1))
    splits = {by: split(items, by) for by in ("year", "country") if "country" in items}

    # Fourfold for the items that have any of the three commonest tags, but not the commonest of all.
    common = np.argsort(-y.mean(0))[:3]
    weights = np.where(y[:, common].any(1) & (y[:, common[0]] == 0), 4.0, 1.0)

    def record(name: str, low: np.ndarray, high: np.ndarray, true: np.ndarray) -> None:
        results.setdefault(name, []).extend((low - 1e-9 <= true) & (true <= high + 1e-9))

    def for_all_items(rates: np.ndarray) -> np.ndarray:
        return (np.nansum(known, 0) + len(free) * np.clip(rates, 0, 1)) / len(y)

    for _ in range(options.trials):
        audit = generator.choice(free, N_AUDITED, replace=False)
        census, k = audited(p, known, y, audit, snapshot.scheme.members), y[audit].sum(0)
        ours = census.share()
        exact = beta.ppf(0.025, k + 1e-9, N_AUDITED - k + 1), beta.ppf(0.975, k + 1, N_AUDITED - k + 1e-9)
        normal = k / N_AUDITED + 1.96 * np.outer([-1, 1], y[audit].std(0) / np.sqrt(N_AUDITED))
        ways = {
            "ours": np.array([ours.low, ours.high]),
            "audit": for_all_items(np.array(exact)),
            "normal": for_all_items(normal),
        }
        if find_spec("ppi_py"):
            from ppi_py import ppi_mean_ci

            rest = np.setdiff1d(free, audit)
            ends = [
                np.ravel(ppi_mean_ci(y[audit, tag], p[audit, tag], p[rest, tag], alpha=0.05))
                for tag in range(y.shape[1])
            ]
            ways["ppi"] = for_all_items(np.nan_to_num(np.transpose(ends)))
        for name, (low, high) in ways.items():
            record(f"{name} holds", low, high, y.mean(0))
            record(f"{name} rare", low[is_rare], high[is_rare], y.mean(0)[is_rare])
            results.setdefault(f"{name} width", []).append((high - low).sum() / np.ptp(ways["audit"], axis=0).sum())
        results.setdefault("bias", []).append(100 * (ours.value - y.mean(0)).mean())
        weighted, true = replace(census, weights=weights).share(), np.average(y, 0, weights)
        record("weighted", weighted.low, weighted.high, true)
        record("weighted, from 5%", *(own[true >= 0.05] for own in (weighted.low, weighted.high, true)))
        for by, parts in splits.items():
            for rows in parts.values():
                part, true = census.share(rows), y[rows].mean(0)
                record(by, part.low, part.high, true)
                record(f"{by}, from 5%", *(own[true >= 0.05] for own in (part.low, part.high, true)))
    protocol.print_row(folder.name, *(f"{name} {np.mean(own):.2f}" for name, own in results.items() if own))


def drifts(folder: Path, place: Path, options: argparse.Namespace) -> None:
    """The earlier items lack one tag. New ones lack it too, or a tenth of them have it."""
    (items, y), generator = read(folder), np.random.default_rng(options.seed)
    rows = (
        LabellingProject.create(place, items[["id", "text"]], labels=["any"], encoder="english")
        ._snapshot()
        .features.pool
    )
    tags, alarms, shown = np.flatnonzero((y.sum(0) >= N_NEW / 10) & (y.mean(0) < 0.25)), [], []
    for tag in np.resize(generator.permutation(tags), options.trials):
        themed, others = (generator.permutation(np.flatnonzero(y[:, tag] == own)) for own in (1, 0))
        earlier, like = rows[others[N_NEW:][:MOST_EARLIER]], others[:N_NEW]
        results = [drift(earlier, rows[new]) for new in (like, np.append(themed[: N_NEW // 10], like[N_NEW // 10 :]))]
        alarms.append([own.differs for own in results])
        shown.append(np.mean(np.argsort(-results[1].unlikeness)[:10] < N_NEW // 10))
    false, found = np.sum(alarms, 0)
    protocol.print_row(
        folder.name,
        f"{false} false alarms",
        f"{found} found of {options.trials}",
        f"{np.mean(shown):.0%} of the first ten",
    )


def clauses(folder: Path, place: Path, options: argparse.Namespace) -> None:
    """Long texts, of which a third are new. None of those, or a fifth, get a passage that people marked for one tag.

    That tag's marked passages are first taken out of all texts. With --reworded, each planted one is another text's.
    """
    items, generator = read(folder)[0], np.random.default_rng(options.seed)
    marked = pd.read_csv(folder / "evidence.csv", dtype={"id": str})
    encoder = None if options.no_encoder else "english"
    project = LabellingProject.create(place, items[["id", "text"]], labels=["any"], encoder=encoder)
    featuriser, cache = project._snapshot().features.featuriser, place / "cache"

    def side(texts: list[str]) -> Side:
        return Side(*featuriser.with_passages(Items(texts), cache), texts)

    n_new = min(options.new, len(items) // 3)
    n_planted = n_new // 5
    n_texts = marked.groupby("tag")["id"].nunique()
    alarms, shown = [], []
    for tag in np.resize(generator.permutation(n_texts.index[n_texts >= n_planted]), options.trials):
        texts, taken = [], []
        for item, text in items[["id", "text"]].sample(frac=1, random_state=generator).to_numpy():
            own = marked[(marked["id"] == item) & (marked["tag"] == tag)]
            marks = own[["start", "end"]].to_numpy().tolist()
            by_mark = {(a, b): any(start < b and end > a for start, end in marks) for a, b in passage_spans(text)}
            texts.append([text[a:b] for (a, b), is_marked in by_mark.items() if not is_marked])
            if of_tag := [text[a:b] for (a, b), is_marked in by_mark.items() if is_marked]:
                taken.append(max(of_tag, key=len))
        taken = taken if options.reworded else taken[-1:] * n_planted
        earlier = side(["\n\n".join(own) for own in texts[n_new:]])
        like = side(["\n\n".join(own) for own in texts[:n_new]])
        for own, clause in zip(texts[:n_planted], taken[::-1], strict=False):
            own.insert(generator.integers(len(own) + 1), clause)
        odd = side(["\n\n".join(own) for own in texts[:n_new]])
        results = [compare(earlier, new) for new in (like, odd)]
        alarms.append([own.result.differs for own in results] + [drift(earlier.rows, odd.rows).differs])
        first = [odd.texts[item][slice(*results[1].passages[item])] for item in results[1].most_unlike[:5]]
        shown.append(np.mean([any(own in clause or clause in own for clause in taken) for own in first]))
    false, found, by_whole_texts = np.sum(alarms, 0)
    protocol.print_row(
        folder.name,
        f"{false} false alarms",
        f"{found} found of {options.trials}",
        f"{by_whole_texts} by whole texts",
        f"{np.mean(shown):.0%} of the first five passages",
    )


def main() -> None:
    parts = {own.__name__: own for own in (themes, survey, kept_themes, many_themes, shares, drifts, clauses)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--new", type=int, default=100, help="the most new texts, for clauses")
    parser.add_argument("--no-encoder", action="store_true", help="for survey, kept_themes and clauses")
    parser.add_argument("--reworded", action="store_true", help="for clauses")
    options = parser.parse_args()
    for folder in options.folders:
        with tempfile.TemporaryDirectory() as place, warnings.catch_warnings(action="ignore"):
            parts[options.part](folder, Path(place), options)


if __name__ == "__main__":
    main()
