"""`Tagger`: raw items and named tags in, names out."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from gpytorch.kernels import Kernel

from b2m_torch._utils.options import Count, Seed, checked, usable_device
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import full_name
from b2m_torch.io.tag_lists import Groups, Tags, scheme_of
from b2m_torch.items.layout import Columns
from b2m_torch.items.sources import collected
from b2m_torch.models.base import Model
from b2m_torch.registry.names import make_model
from b2m_torch.tagger import arguments, files
from b2m_torch.tagger.cascade import Cascade, asking
from b2m_torch.tagger.estimator import Estimator, not_fitted
from b2m_torch.tagger.fitted import FittedTagger
from b2m_torch.tagger.passages import passages_of
from b2m_torch.teachers.asking import Teacher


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
        self._scheme = scheme_of(tags, groups, parents)
        self._device = usable_device(device)
        self._encoder_name = full_name(encoder) if encoder else None
        self._columns = Columns(texts=text_column, image=image_column, features=feature_columns, guesses=guess_column)
        self._template = make_model(model, seed=seed) if isinstance(model, str) else model
        if not isinstance(self._template, Model):
            raise InputError("A tagger's model must be a built-in one, or its name.")
        self._fitted: FittedTagger | None = None

    @property
    def tags(self) -> dict[str, str]:
        """Each tag's name, with its description."""
        return self._scheme.descriptions

    @property
    def groups(self) -> dict[str, list[str]]:
        """Each group's name, with its tags."""
        return self._scheme.groups

    @property
    def parents(self) -> dict[str, str]:
        """Each tag that implies another, with that one."""
        return self._scheme.parents

    @property
    def classes_(self) -> np.ndarray:
        """The tags' names, in the order of the columns that `predict_proba` and `predict` give."""
        return np.array(fitted_of(self).matrix_columns or self._scheme.names, object)

    @property
    def count_model(self) -> Model | None:
        """The model of word counts in a file that `b2m fit` of version 0.2 wrote. Other taggers have None."""
        return self._fitted.count_model if self._fitted else None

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
        scheme = self._scheme
        answered = collected(items), embeddings
        others = collected(unlabeled), unlabeled_embeddings
        layout, pool, places = arguments.read_pool(answered, others, scheme, self._columns, self._encoder_name)
        y = np.full((len(pool), len(scheme.names)), np.nan, np.float32)
        y[places] = arguments.read_answers([] if tags is None else tags, scheme, len(places))
        template = copy.deepcopy(self._template).to(self._device)
        fitted = FittedTagger.fit(scheme, layout, pool, y, self._encoder_name, template)
        self._fitted = replace(fitted, matrix_columns=arguments.matrix_columns(tags, scheme))
        return self

    def predict_proba(self, items: Any, *, embeddings: Any = None) -> np.ndarray:
        """The probability of each tag, (M, L), in the order of `classes_`. An empty text has 0 for all."""
        fitted = fitted_of(self)
        return fitted.tagged(fitted.read(items, embeddings)).decisions.p[:, self._column_order]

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
        fitted = fitted_of(self)
        cascade = Cascade.of(teacher, share, partial(asking, scheme=self._scheme))
        fitted.check_takes(cascade)
        given = fitted.tagged(fitted.read(items, embeddings), threshold, cascade).decisions.tags
        fitted.note_evidence()
        if fitted.matrix_columns:
            return given[:, self._column_order].astype(np.int64)
        names = np.array(self._scheme.names, object)
        return [names[row].tolist() for row in given]

    @checked
    def passages(
        self, items: Any, tags: str | Iterable[str] | None = None, n: Count = 1, *, embeddings: Any = None
    ) -> pd.DataFrame:
        """The n passages of each text that speak most for each of these tags, or else for the tags that it is given.

        They are the model's choice. The columns are `item` (its position), `tag`, `start` and `end` (in characters),
        `text`, `score` (from 0 to 1) and, for PDF files, `page`. An item's best come first.
        """
        fitted = fitted_of(self)
        items = collected(items)
        table = passages_of(fitted, fitted.read(items, embeddings), tags, n)
        return arguments.with_indents(table, items, fitted.layout)

    def score(self, items: Any, tags: Any, *, embeddings: Any = None) -> float:
        """Micro F1 against true tags, which are written as for `fit`."""
        fitted = fitted_of(self)
        given = fitted.tagged(fitted.read(items, embeddings)).decisions.tags
        y = arguments.read_answers(tags, self._scheme, len(given), fitted.matrix_columns)
        n_hits = (given & (y == 1)).sum()
        n_given = (given & ~np.isnan(y)).sum()
        return float(2 * n_hits / max(n_given + (y == 1).sum(), 1))

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that `load` needs but for the encoder's weights. The file holds no text of any item."""
        files.save(fitted_of(self), path)

    def to(self, device: str) -> Self:
        """Move the model and the encoder."""
        self._device = usable_device(device)
        self._fitted = fitted_of(self).to(self._device)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    @property
    def _n_matrix_columns(self) -> int:
        return len(self._fitted.matrix_columns or ()) if self._fitted else 0

    @property
    def _column_order(self) -> list[int]:
        positions = {name: position for position, name in enumerate(self._scheme.names)}
        return [positions[name] for name in self.classes_]


def fitted_of(tagger: Tagger) -> FittedTagger:
    """What a user's tagger holds, for the package's own use."""
    if tagger._fitted is None:
        raise not_fitted("This tagger is not fitted yet. Call fit first, with unlabeled= alone if need be.")
    return tagger._fitted


def tagger_of(fitted: FittedTagger) -> Tagger:
    """The user's tagger that holds this one. Its options are those that would fit the like again."""
    layout, predictor = fitted.layout, fitted.predictor
    named = Columns() if layout.optional_columns else layout.chosen
    tagger = Tagger(
        fitted.scheme,
        encoder=fitted.featuriser.encoder.name if fitted.featuriser.encoder else None,
        text_column=named.texts,
        image_column=named.image,
        feature_columns=named.features,
        guess_column=layout.guess_column,
        model="b2m" if predictor.is_first_guess else predictor.model,
        device=str(predictor.model.labels.device),
    )
    tagger._fitted = fitted
    return tagger


def load(path: str | PathLike[str], *, kernel: Kernel | None = None) -> Any:
    """The model or the tagger that `save(path)` wrote, on the CPU. The file is never run as code.

    A kernel that the file cannot describe, such as one of your own, is passed in again as `kernel`.
    """
    saved = files.read(path, kernel)
    return tagger_of(saved) if isinstance(saved, FittedTagger) else saved
