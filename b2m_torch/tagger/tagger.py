"""`Tagger`: raw items and named tags in, names out."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import asdict, replace
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from b2m_torch._utils.options import Seed, checked, usable_device
from b2m_torch.data.items import Items
from b2m_torch.data.rows import Rows
from b2m_torch.data.scheme import ONE_TAG_EACH, Scheme
from b2m_torch.errors import InputError, note
from b2m_torch.evaluation.promise import Promise
from b2m_torch.features.encoders import TextEncoder, full_name
from b2m_torch.features.featuriser import Featuriser, with_image_vectors
from b2m_torch.features.vector_cache import encoded
from b2m_torch.io.tag_lists import Groups, Tags, scheme_of
from b2m_torch.items.layout import Columns, Layout
from b2m_torch.items.sources import collected
from b2m_torch.models.base import THRESHOLD_ROWS, Model
from b2m_torch.models.decisions import GOALS, goal_thresholds, note_missing_evidence
from b2m_torch.models.first_guess import FirstGuess
from b2m_torch.models.taught.model import Sources, Taught
from b2m_torch.registry.loading import rebuild_model
from b2m_torch.registry.names import make_model
from b2m_torch.storage.tensor_files import packed, write_file
from b2m_torch.tagger import arguments, teaching
from b2m_torch.tagger.copies import Originals
from b2m_torch.tagger.decider import Decider, Decisions, coherent
from b2m_torch.tagger.encoding import encoder_for, names_of, readable
from b2m_torch.tagger.estimator import Estimator
from b2m_torch.tagger.tuned import Tuned
from b2m_torch.teachers.asking import Teacher

ITEMS_AT_ONCE = 10_000
ROWS_WATCHER: ContextVar[Callable[[Rows], None] | None] = ContextVar("rows_watcher", default=None)  # sees new items


class Tagged(NamedTuple):
    decisions: Decisions  # with the model's probabilities, for copies too
    known: np.ndarray  # the answers of the items that these are copies of, (M, L)
    is_helped: np.ndarray  # whether a teacher had a say, (M,)


class Tagger(Estimator):
    """Learns from the tags' names, the items' words and an encoder at once, so it is of use even with no answers.

    Items are a list of texts, of images or of their paths, a data frame or a table's file, or an array of embeddings.

    Args:
        tags: names, a dictionary from names to descriptions, or the `Path` of a tag list.
        groups: a name for each list of tags of which exactly one applies.
        parents: for a tag, the one that it implies.
        encoder: "english", "multilingual", "images", or any model's name on the hub or folder. Images need one.
        text_column, image_column, feature_columns: what to learn from in a table. If none is named, all are guessed.
        guess_column: a table's column of guesses that you have already, such as an LLM's tags or probabilities.
        model: the name of a built-in model, or an unfitted one.
    """

    layout: Layout  # how a table's columns become items
    featuriser: Featuriser  # how items become rows
    count_model: Model | None = None  # of word counts, in a file that `b2m fit` of version 0.2 wrote
    tuned: Tuned | None = None
    _matrix_columns: list[str] | None = None  # if it was taught with a matrix, in which form it then answers

    @checked
    def __init__(
        self,
        tags: Tags,
        *,
        groups: Groups | None = None,
        parents: Mapping[str, str] | None = None,
        encoder: str | PathLike[str] | None = None,
        text_column: str | Sequence[str] = (),
        image_column: str | None = None,
        feature_columns: str | Sequence[str] = (),
        guess_column: str | None = None,
        model: str | Model = "b2m",
        seed: Seed = 0,
        device: str = "cpu",
    ) -> None:
        self._options = {name: value for name, value in locals().items() if name != "self"}
        self.scheme, self._device = scheme_of(tags, groups, parents), usable_device(device)
        self._encoder_name = full_name(encoder) if encoder else None
        self._columns = Columns(texts=text_column, image=image_column, features=feature_columns, guesses=guess_column)
        self._unfitted = make_model(model, seed=seed) if isinstance(model, str) else model
        if not isinstance(self._unfitted, Model):
            raise InputError("A tagger's model must be a built-in one, or its name.")
        self._model: Model | None = None
        self.originals = Originals(np.empty(0, np.int64), np.empty((0, len(self.tags)), np.float32))

    @property
    def tags(self) -> dict[str, str]:
        """With their descriptions."""
        return self.scheme.descriptions

    @property
    def groups(self) -> dict[str, list[str]]:
        return self.scheme.groups

    @property
    def parents(self) -> dict[str, str]:
        return self.scheme.parents

    @property
    def model(self) -> Model:
        if self._model is None:
            raise InputError("This tagger is not fitted yet. Call fit first, with unlabeled= alone if need be.")
        return self._model

    @cached_property
    def decider(self) -> Decider:
        return Decider.of(self.model, self.scheme)

    def fit(
        self,
        items: Any = None,
        tags: Any = None,
        *,
        unlabeled: Any = None,
        embeddings: Any = None,
        unlabeled_embeddings: Any = None,
    ) -> Self:
        """Learn from items and each one's list of tags, or a table (N, L) of 1, 0 and NaN. `unlabeled` is the pool.

        The pool may include the items. With it alone, the tagger guesses from the tags' names. Ready embeddings are
        in the order of their rows.
        """
        if (items is None) != (tags is None) or (items is None and unlabeled is None):
            raise InputError("Give items with their tags, a pool as unlabeled=, or both.")
        sources = (collected(items), embeddings), (collected(unlabeled), unlabeled_embeddings)
        layout, pool, labelled = arguments.read_pool(*sources, self.scheme, self._columns, self._encoder_name)
        y = np.full((len(pool), len(self.tags)), np.nan, np.float32)
        y[labelled] = arguments.read_answers([] if tags is None else tags, self.scheme, len(labelled))
        self._matrix_columns = arguments.matrix_columns(tags, self.scheme)
        return self.fit_items(layout, pool, y)

    def predict_proba(self, items: Any, *, embeddings: Any = None) -> np.ndarray:
        """The model's probability of each tag, (M, L), in the order of `tags`. An empty text has 0 for all."""
        return self.probabilities(self.read(items, embeddings))

    def predict(
        self,
        items: Any,
        *,
        threshold: str | float = "f1",
        embeddings: Any = None,
        teacher: Teacher | None = None,
        share: float | None = None,
    ) -> Any:
        """Each item's tags: one of each group, and the others whose probability is above their threshold.

        An exact copy of an item that was learned from gets that item's answer. A `teacher` is asked about the `share`
        of the items that is most in doubt. It gives a list of names for each item or, if it was fitted to a matrix, a
        matrix of 0 and 1.
        """
        ask = None if teacher is None else teaching.asking(teacher, self.scheme)
        self.check_takes(teacher)
        given = self.tagged(self.read(items, embeddings), threshold, ask, share).decisions.tags
        self.note_evidence()
        if self._matrix_columns:
            return given[:, list(map(self.scheme.names.index, self._matrix_columns))].astype(np.int64)
        return [np.array(self.scheme.names, object)[row].tolist() for row in given]

    def score(self, items: Any, tags: Any) -> float:
        """Micro F1 against true tags, which are written as for `fit`."""
        given = self.tagged(self.read(items)).decisions.tags
        y = arguments.read_answers(tags, self.scheme, len(given))
        return float(2 * (given & (y == 1)).sum() / max((given & ~np.isnan(y)).sum() + (y == 1).sum(), 1))

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that `load` needs but for the encoder's weights. The file holds no text of any item."""
        model = self.model.without_rows() if isinstance(self.model, Taught) else self.model
        encoder = self.featuriser.encoder
        content: dict[str, Any] = {
            "scheme": asdict(self.scheme),
            "layout": asdict(self.layout),
            "decider": self.decider.content(),
            "originals": list(map(packed, self.originals)),
            "matrix_columns": self._matrix_columns,
            "tuned": self.tuned and self.tuned.content(),
            "encoder": encoder.record() if encoder else None,
            "statistics": self.featuriser.state(),
            "model": model.content(),
        }
        content |= {"count_model": self.count_model.content()} if self.count_model else {}
        write_file(path, "tagger", content, compress=True)

    def to(self, device: str) -> Self:
        """Move the model and the encoder."""
        self._device, encoder = self.model.to(usable_device(device)).labels.device, self.featuriser.encoder
        self.featuriser.encoder = encoder_for(self.layout, encoder.record() if encoder else None, str(self._device))
        if self.tuned and isinstance(encoder := self.featuriser.encoder, TextEncoder):
            self.tuned = Tuned.from_content(encoder, self.tuned.content())
        return self

    # The steps of `fit` and `predict`, for the commands and for a project, which keeps the rows of its items.

    @classmethod
    def of(cls, scheme: Scheme, layout: Layout, featuriser: Featuriser, model: Model) -> Self:
        """With a featuriser that has seen the pool. If the model is not fitted, `learn` comes next."""
        template = "b2m" if isinstance(model, FirstGuess) else model
        template = rebuild_model(**model.options()) if isinstance(model, Taught) else template
        encoder = featuriser.encoder.name if featuriser.encoder else None
        tagger = cls(scheme, encoder=encoder, model=template, device=str(model.labels.device))
        named = Columns() if layout.optional_columns else layout.chosen
        tagger._columns = Columns(None, named.texts, named.image, named.features, None, layout.guess_column)
        tagger.layout, tagger.featuriser, tagger._model = layout, featuriser, model if model.is_fitted else None
        return tagger

    def fit_items(self, layout: Layout, pool: Items, y: np.ndarray) -> Self:
        """y is (M, L), with NaN in the rows that have no answer."""
        featuriser = Featuriser(self.tags, encoder_for(layout, self._encoder_name, str(self._device)))
        pool, kept = readable(pool, featuriser.encoder)
        if n_open := self.scheme.broken(y).any(1).sum():
            note(f"{n_open:,} answers give no tag of a group, so that group counts as unknown there.")
        answered = np.flatnonzero(~np.isnan(y[kept]).all(1))
        self.learn(featuriser(pool), answered, y[kept][answered], one_tag_each=self.scheme.has_one_tag_each(y))
        self.layout, self.featuriser, self.count_model, self.tuned = layout, featuriser, None, None
        self.originals = Originals.of(pool.digests(), y[kept])
        if self.model.groups and not self.groups:
            note(ONE_TAG_EACH)
        return self

    def learn(
        self,
        pool: Rows,
        labelled: np.ndarray,
        y: np.ndarray,
        *,
        one_tag_each: bool,
        steered: np.ndarray | None = None,
        n_threshold_rows: int = THRESHOLD_ROWS,
        lessons: teaching.Lessons | None = None,
    ) -> Self:
        """Fit to the answers y, (N, L), at these positions, in whatever order. The options are `Model.fit`'s."""
        rules = self.scheme.as_one_group() if one_tag_each else self.scheme
        y = rules.usable(y)
        rows, y, sources = (
            teaching.training_rows(pool, labelled, y, lessons, rules) if lessons else (pool[labelled], y, None)
        )
        if not len(kept := np.flatnonzero(~np.isnan(y).all(1))):
            self._model = FirstGuess.of(pool, y.shape[1], self._device, rules.members)
        else:
            kept = kept[_by_labels(y[kept], rows.blocks.get("words", rows).keys[kept])]
            options: dict[str, Any] = {"groups": rules.members, "n_threshold_rows": n_threshold_rows, "unlabeled": pool}
            options["steered"] = None if steered is None else np.pad(steered, (0, len(y) - len(steered)))[kept]
            if sources:
                model = Taught(self._unfitted).to(self._device)
                self._model = model.learn(rows[kept], y[kept], Sources(*(part[kept] for part in sources)), **options)
            else:
                self._model = copy.deepcopy(self._unfitted).to(self._device).fit(rows[kept], y[kept], **options)
        vars(self).pop("decider", None)
        return self

    def read(self, items: Any, embeddings: Any = None) -> Items:
        """From what a user passes, with images among the vectors."""
        _ = self.model
        if arguments.is_empty(items := collected(items)):
            return Items([])
        found = arguments.read_items(items, embeddings, self.layout, self.scheme)
        with_vectors, is_readable = with_image_vectors(found, self.featuriser.encoder)
        if not is_readable.all():
            raise InputError(f"These images cannot be read: {names_of(found, ~is_readable)}.")
        return with_vectors

    def probabilities(self, items: Items) -> np.ndarray:
        """(M, L), of items whose images are among their vectors."""
        parts = [np.empty((0, len(self.tags)), np.float32)]
        for start in range(0, len(items), ITEMS_AT_ONCE):
            some = items[np.arange(start, min(start + ITEMS_AT_ONCE, len(items)))]
            own = self.tuned and encoded(self.tuned.network, some.texts or [], None, "texts")
            parts.append(self.row_probabilities(rows := self.featuriser(some), own))
            if watcher := ROWS_WATCHER.get():
                watcher(rows)
        return np.concatenate(parts)

    def row_probabilities(
        self, rows: Rows, of_network: np.ndarray | None = None, *, as_if_new: bool = False
    ) -> np.ndarray:
        """(M, L), with the fine-tuned network's for the same items. `as_if_new` is for rows with guesses."""
        own = self.model.predict_proba(rows)
        p = (self.model.unseen(rows, own) if as_if_new and isinstance(self.model, Taught) else own).cpu().numpy()
        if self.tuned and of_network is not None:
            p = self.tuned.blend(p, of_network, self.model.groups)
        return coherent(p, self.scheme) * ~self.is_empty(rows)[:, None]

    def is_empty(self, rows: Rows) -> np.ndarray:
        """(M,) whether the text is, and nothing else was asked to be learned from."""
        chosen, words = self.layout.chosen, rows.blocks.get("words", rows)
        if (
            not chosen.texts
            or chosen.image
            or self.layout.vector_width
            or set(chosen.features) - set(self.layout.optional_columns)
        ):
            return np.zeros(len(rows), bool)
        return words.keys == 0

    def tagged(
        self, items: Items, threshold: str | float = "f1", ask: teaching.Ask | None = None, share: float | None = None
    ) -> Tagged:
        """`ask` gives a teacher's guesses, for the `share` of the items that is most in doubt."""
        p, known = self.probabilities(items), self.originals.known(items.digests())
        is_helped = np.zeros(len(p), bool)
        if (n := teaching.n_to_ask(ask, share, len(p))) and ask:
            guesses = teaching.cascade(ask, teaching.texts_of(items), p, np.isnan(known).any(1), n)
            p, is_helped = teaching.with_guesses(self.model, self.scheme, p, guesses), ~np.isnan(guesses).all(1)
        return Tagged(self.decider(p, known, threshold)._replace(p=p), known, is_helped)

    def check_takes(self, teacher: Teacher | None) -> None:
        if teacher is not None and self.decider.promise:
            raise InputError("This tagger's promise is for its own tags, and would not hold with a teacher's.")

    def with_network(self, tuned: Tuned, like_new: Callable[["Tagger"], np.ndarray]) -> Self:
        """Thresholds are set anew, by the probabilities that `like_new` gives for a sample of the pool."""
        other = copy.copy(self)
        other.tuned = tuned
        p = torch.from_numpy(like_new(other)).to(self.model.labels)
        thresholds = dict(zip(GOALS, goal_thresholds(p, self.model.labels, has_hints=True).cpu().numpy(), strict=True))
        other.decider = replace(self.decider, thresholds=thresholds)
        return other

    def with_promise(self, promise: Promise | None) -> Self:
        other = copy.copy(self)
        other.decider = replace(self.decider, promise=promise)
        return other

    @property
    def source(self) -> str:
        return "guess from the names" if isinstance(self.model, FirstGuess) else "model"

    def note_evidence(self) -> None:
        if isinstance(self.model, Taught) and not self.model.alone.is_fitted:
            note("There are no answers yet, so the model has learned from its teacher alone.")
        elif not isinstance(self.model, FirstGuess):
            note_missing_evidence(self.model.labels.cpu().numpy(), self.scheme.names)
        elif len(self.model.hint_scale.scale):
            note("There are no answers yet, so the tags are a guess from their names and any guesses that you gave.")
        else:
            note("There are no answers yet, and nothing to guess from, so no item gets a tag.")
        if self.decider.one_tag_each:
            note(ONE_TAG_EACH)


def _by_labels(y: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """An order that the answers' arrival has no say in. A rare tag's rows are adjacent, so that folds share them."""
    is_given = y[:, np.argsort(-(y == 1).sum(0), kind="stable")] == 1
    return np.lexsort([keys, *is_given.T])
