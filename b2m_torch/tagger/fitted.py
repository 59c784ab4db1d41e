"""A fitted tagger: a featuriser, a predictor and a decider. Projects, commands, the service and `Tagger` all use it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from b2m_torch.data.items import GUESS_COLUMN, Items
from b2m_torch.data.rows import Rows
from b2m_torch.data.scheme import ONE_TAG_EACH, Scheme
from b2m_torch.errors import InputError, note
from b2m_torch.evaluation.promise import Promise
from b2m_torch.features.featuriser import GUESSES_ARE_A_FEATURE, Featuriser, with_image_vectors
from b2m_torch.features.passages import Passages
from b2m_torch.items.layout import Layout
from b2m_torch.items.sources import collected
from b2m_torch.models.base import Model
from b2m_torch.predictor.cases import Cases
from b2m_torch.predictor.evidence import Answered, Evidence, Guessed
from b2m_torch.predictor.predictor import Predicted, Predictor
from b2m_torch.tagger import arguments
from b2m_torch.tagger.cascade import Cascade, outgoing_texts
from b2m_torch.tagger.copies import Originals
from b2m_torch.tagger.decider import Decider, Decisions
from b2m_torch.tagger.encoding import encoder_for, names_of, readable
from b2m_torch.tagger.sampling import Sample, Sampling

ITEMS_AT_ONCE = 10_000
CHARACTERS_AT_ONCE = 10_000_000


class Tagged(NamedTuple):
    decisions: Decisions  # with the predictor's probabilities, for copies too
    known: np.ndarray  # the answers of the items that these are copies of, (M, L)
    is_helped: np.ndarray  # whether a teacher had a say, (M,)
    sample: Sample | None  # of the items, if one was asked for


@dataclass(frozen=True)
class FittedTagger:
    scheme: Scheme
    layout: Layout  # how a table's columns become items
    featuriser: Featuriser  # how items become rows
    predictor: Predictor
    decider: Decider
    originals: Originals
    matrix_columns: list[str] | None = None  # the tags in the order of the matrix that it was taught with, if any
    count_model: Model | None = None  # of word counts, in a file that `b2m fit` of version 0.2 wrote

    @classmethod
    def fit(
        cls, scheme: Scheme, layout: Layout, pool: Items, y: np.ndarray, encoder: Any, template: Model
    ) -> "FittedTagger":
        """To a pool and its answers y, (M, L), which are NaN where there are none. It is on the template's device."""
        featuriser = Featuriser(scheme.descriptions, encoder_for(layout, encoder, str(template.labels.device)))
        pool, kept = readable(pool, featuriser.encoder)
        if n_open := scheme.broken(y).any(1).sum():
            note(f"{n_open:,} answers give no tag of a group, so that group counts as unknown there.")
        y = y[kept]
        places = np.flatnonzero(~np.isnan(y).all(1))
        features = featuriser.with_passages(pool, may_cut=template.takes_hints)
        evidence = Evidence(
            pool=replace(cases_of(pool, *features, layout), guesses=None, numbers=np.arange(len(pool))),
            scheme=scheme,
            answered=Answered(places, y[places], np.zeros(len(places), bool)),
            one_tag_each=scheme.has_one_tag_each(y),
            guessed=_of_guess_column(pool),
        )
        if evidence.one_tag_each:
            note(ONE_TAG_EACH)
        predictor = Predictor.fit(evidence, template)
        return cls(scheme, layout, featuriser, predictor, Decider.fit(predictor, evidence), Originals.among(evidence))

    def read(self, items: Any, embeddings: Any = None) -> Items:
        """From what a user passes, with images among the vectors."""
        items = collected(items)
        if arguments.is_empty(items):
            return Items([])
        found = arguments.read_items(items, embeddings, self.layout, self.scheme)
        with_vectors, is_readable = with_image_vectors(found, self.featuriser.encoder)
        if not is_readable.all():
            raise InputError(f"These images cannot be read: {names_of(found, ~is_readable)}.")
        return with_vectors

    def cases(self, items: Items) -> Cases:
        """Items that have been read, as the predictor takes them."""
        needs_guesses = self.featuriser.statistics.get(GUESSES_ARE_A_FEATURE)
        if needs_guesses and items.guesses is not None and np.isnan(items.guesses).any():
            note("This tagger is from version 0.3 or earlier, and tags an item with no guess poorly. Fit it again.")
        return cases_of(items, *self.featuriser.with_passages(items), self.layout)

    def tagged(
        self,
        items: Items,
        threshold: str | float = "f1",
        cascade: Cascade | None = None,
        sampling: Sampling | None = None,
    ) -> Tagged:
        """Items that have been read. With `sampling`, a sample of their features comes back too."""
        none = np.empty((0, len(self.scheme.names)), np.float32)
        parts, sample = [Predicted.unhelped(none)], None
        for positions in in_parts(items):
            part = items[positions]
            cases = self.cases(part)
            parts.append(self.predictor.predict(cases))
            if sampling:
                sample = sampling.joint(sample, Sample(cases.rows, cases.passages, part.texts or ()))
        predicted = Predicted(*map(np.concatenate, zip(*parts, strict=True)))
        known = self.originals.known(items.digests())
        if cascade:
            self.layout.note_what_goes()
            predicted = cascade.run(self.predictor, predicted, outgoing_texts(items), np.isnan(known).any(1))
        decisions = self.decider(predicted.p, known, threshold)
        return Tagged(decisions._replace(p=predicted.p), known, predicted.is_helped, sample)

    def check_takes(self, cascade: Cascade | None) -> None:
        if cascade and self.decider.promise:
            raise InputError("This tagger's promise is for its own tags, and would not hold with a teacher's.")

    def with_promise(self, promise: Promise | None) -> "FittedTagger":
        return replace(self, decider=replace(self.decider, promise=promise))

    def note_evidence(self) -> None:
        """Tell the user what the tags rest on, where that is little or unusual."""
        self.predictor.note_evidence()
        if self.decider.one_tag_each:
            note(ONE_TAG_EACH)

    def warm_up(self) -> None:
        """Load all that the first item would wait for."""
        if self.layout.text_columns and not self.layout.image_column and not self.layout.vector_width:
            self.tagged(self.read(arguments.made_up(["a first text"], self.layout)))
        elif self.featuriser.encoder:
            _ = self.featuriser.encoder.loaded

    def to(self, device: torch.device) -> "FittedTagger":
        """The predictor's modules move in place."""
        record = self.featuriser.encoder and self.featuriser.encoder.record()
        encoder = encoder_for(self.layout, record, str(device))
        featuriser = Featuriser(self.featuriser.tags, encoder, self.featuriser.statistics)
        network = self.predictor.network and self.predictor.network.on(encoder)
        return replace(self, featuriser=featuriser, predictor=self.predictor.to(device, network))


def in_parts(items: Items) -> list[np.ndarray]:
    """The positions of consecutive items, few and short enough to have their features at once."""
    if not len(items):
        return []
    lengths = np.array([len(text) for text in items.texts]) if items.texts else np.zeros(len(items), int)
    sizes = np.maximum(lengths, CHARACTERS_AT_ONCE // ITEMS_AT_ONCE)
    numbers = (sizes.cumsum() - sizes) // CHARACTERS_AT_ONCE
    return np.split(np.arange(len(items)), np.flatnonzero(np.diff(numbers)) + 1)


def cases_of(items: Items, rows: Rows, passages: Passages | None, layout: Layout) -> Cases:
    texts = None if items.texts is None else np.array([text.strip() for text in items.texts], object)
    return Cases(rows, items.digests(), are_empty(rows, layout), texts, items.guesses, passages=passages)


def are_empty(rows: Rows, layout: Layout) -> np.ndarray:
    """(M,) whether the text is empty, and nothing else was asked to be learned from."""
    chosen = layout.chosen
    has_more = chosen.image or layout.vector_width or set(chosen.features) - set(layout.optional_columns)
    if has_more or not chosen.texts:
        return np.zeros(len(rows), bool)
    return rows.blocks.get("words", rows).keys == 0


def _of_guess_column(pool: Items) -> tuple[Guessed, ...]:
    if pool.guesses is None:
        return ()
    places = np.flatnonzero(~np.isnan(pool.guesses).all(1))
    if not len(places):
        note("The guess column is blank, so nothing says how far to trust it. New items' guesses will have no say.")
    return (Guessed(GUESS_COLUMN, places, pool.guesses[places]),)
