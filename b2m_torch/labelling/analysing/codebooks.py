"""What goes into a project's codebook."""

import re
from pathlib import PureWindowsPath

from b2m_torch.analysis.codebook import Codebook, Making
from b2m_torch.data.items import GUESS_COLUMN
from b2m_torch.labelling.analysing.quoting import quotes
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.claims.measuring import audit_scores
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.made_up import about_made_up_answers
from b2m_torch.labelling.status import agreement_of

N_QUOTES = 3  # for each tag


def codebook_of(snapshot: Snapshot) -> Codebook:
    present, p = snapshot.features.present, snapshot.pool_predicted.p
    known = snapshot.known(present)
    is_given = snapshot.tagger.decider(p, known).tags
    is_peoples = is_given & (known == 1)
    tags = list(range(len(snapshot.scheme.names)))
    return Codebook(
        title=snapshot.features.folder.resolve().name,
        scheme=snapshot.scheme,
        counts=is_given.sum(0).tolist(),
        peoples_counts=is_peoples.sum(0).tolist(),
        quotes=list(quotes(snapshot, is_given, tags, N_QUOTES, []).values()),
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
        notes=about_made_up_answers(answers),
    )


def _public(name: str) -> str:
    """A model's name without its server's address, its digest, or the folders that it lies in."""
    name = re.sub(r"(?: at )?\w+://.*| #\w+$", "", name).strip() or "a language model"
    path = PureWindowsPath(name)  # which takes either kind of slash
    return path.name if path.anchor else name
