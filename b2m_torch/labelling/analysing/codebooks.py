"""What goes into a project's codebook."""

import re
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np

from b2m_torch.analysis.codebook import Codebook, Making, Quote
from b2m_torch.data.images import thumbnail
from b2m_torch.data.items import GUESS_COLUMN
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.claims.measuring import audit_scores
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.status import agreement_of
from b2m_torch.tagger.fitted import cases_of
from b2m_torch.tagger.passages import best_passages

N_QUOTES, N_CANDIDATES = 3, 8  # for each tag; some candidates read the same, or have no telling passage
LONGEST, LONGEST_PASSAGE, PICTURE_SIDE = 200, 400, 200


class _Passage(NamedTuple):
    text: str
    score: float


def codebook_of(snapshot: Snapshot) -> Codebook:
    present, p = snapshot.features.present, snapshot.pool_predicted.p
    known = snapshot.known(present)
    is_given = snapshot.tagger.decider(p, known).tags
    is_peoples = is_given & (known == 1)
    typical = []
    for merit in np.where(is_given, 1 + is_peoples + p, 0).T:
        rows = np.flatnonzero(merit)
        rows = rows[np.argsort(-merit[rows], kind="stable")]
        _, firsts = np.unique(snapshot.features.keys[present[rows]], return_index=True)
        typical.append(present[rows[np.sort(firsts)[:N_CANDIDATES]]])
    return Codebook(
        title=snapshot.features.folder.resolve().name,
        scheme=snapshot.scheme,
        counts=is_given.sum(0).tolist(),
        peoples_counts=is_peoples.sum(0).tolist(),
        quotes=_quotes(snapshot, typical),
        agreement=agreement_of(snapshot.answers),
        audit=audit_scores(Judged(snapshot)) if snapshot.ledger.audit.n_answered else None,
        making=_making(snapshot),
    )


def _making(snapshot: Snapshot) -> Making:
    answers, features, guesses = snapshot.answers, snapshot.features, snapshot.guesses
    people = {answer.person for answer in answers.all if answer.item in answers.standing}
    guessed: dict[str, set[int]] = {}
    for teacher in guesses.by_teacher:
        name = "a column of the table" if teacher.name == GUESS_COLUMN else _public(teacher.name)
        guessed.setdefault(name, set()).update(teacher.items.tolist())
    return Making(
        n_items=len(features.present),
        n_answered=int(answers.is_whole.sum()),
        n_partly_answered=int((~answers.is_whole).sum()),
        n_learned=len(snapshot.labelled),
        n_checks=sum(snapshot.ledger.checks.summary()[verdict] for verdict in ("yes", "no")),
        n_people=len(people - {""}),
        has_unnamed="" in people,
        teachers={name: len(items) for name, items in guessed.items()},
        n_made_up=len(guesses.examples),
        encoder=_public(features.encoder.name) if features.encoder else None,
        has_embeddings=bool(features.layout.vector_width),
        is_tuned=snapshot.network is not None,
    )


def _public(name: str) -> str:
    """A model's name without its server's address, its digest, or the folders that it lies in."""
    name = re.sub(r"(?: at )?\w+://.*| #\w+$", "", name).strip() or "a language model"
    path = PureWindowsPath(name)  # which takes either kind of slash
    return path.name if path.anchor else name


def _quotes(snapshot: Snapshot, typical: list[np.ndarray]) -> list[list[Quote]]:
    """For each tag, the clearest of its `typical` items that read differently. Only outgoing columns are quoted."""
    features, image_column = snapshot.features, snapshot.features.layout.image_column
    passages = _passages(snapshot, typical)
    quotes = []
    for tag, items in enumerate(typical):
        found = dict[str, Quote]()
        candidates = [
            (item, bool(said == 1), passages.get((item, tag), _Passage(_outgoing(snapshot, item), 1)))
            for item, said in zip(items.tolist(), snapshot.known(items)[:, tag], strict=True)
        ]
        for item, is_peoples, (text, _) in sorted(candidates, key=lambda own: (not own[1], -own[2].score)):
            if len(found) == N_QUOTES:
                break
            is_passage = text != _outgoing(snapshot, item)
            shown = text[:LONGEST_PASSAGE] + "…" * (len(text) > LONGEST_PASSAGE)
            path = image_column and features.items([item])[image_column].iloc[0]
            picture = thumbnail(path, PICTURE_SIDE) if path else None
            item_id = features.ids[item]
            found.setdefault(path or shown or item_id, Quote(item_id, shown, picture, is_peoples, is_passage))
        quotes.append(list(found.values()))
    return quotes


def _outgoing(snapshot: Snapshot, item: int) -> str:
    features = snapshot.features
    return " ".join(features.outgoing[item].split()) if features.layout.outgoing_columns else ""


def _passages(snapshot: Snapshot, typical: list[np.ndarray]) -> dict[tuple[int, int], _Passage]:
    """By item and tag, for texts that are too long to quote."""
    features, names = snapshot.features, snapshot.scheme.names
    long = [item for item in np.unique(np.concatenate(typical)).tolist() if len(_outgoing(snapshot, item)) > LONGEST]
    if not long:
        return {}
    items = features.collection(np.array(long)).items(snapshot.scheme)
    items = replace(items, texts=items.outgoing)
    cases = cases_of(items, *features.featuriser.with_passages(items, features.cache.folder), features.layout)
    wanted = np.column_stack([np.isin(long, own) for own in typical])
    best = best_passages(snapshot.tagger, items, cases, wanted)
    return {
        (long[own.item], names.index(own.tag)): _Passage(" ".join(own.text.split()), own.score)
        for own in best.itertuples()
    }
