"""The one cache of a project's fits, from the digest of some evidence to its tagger."""

from dataclasses import dataclass

import torch

from b2m_torch.labelling.learning.item_features import ItemFeatures
from b2m_torch.models.base import THRESHOLD_ROWS, Model
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.predictor.cross_validation import CrossValidated, cross_validated
from b2m_torch.predictor.evidence import Evidence
from b2m_torch.predictor.predictor import Predicted, Predictor
from b2m_torch.storage.tensor_files import packed, unpacked
from b2m_torch.tagger.copies import Originals
from b2m_torch.tagger.decider import Decider
from b2m_torch.tagger.fitted import FittedTagger

QUICK_ROWS = 600  # that a quick model rests on, and that its picks are conditioned on
QUICK_THRESHOLD_ROWS = 1000
N_KEPT = 4  # in memory: the page's quick fit, the one of half the answers, the full one, and one to spare

Key = tuple[str, int, bool]  # the evidence's digest, the seed, and whether the fit is a quick one


@dataclass
class _Fit:
    predictor: Predictor
    tagger: FittedTagger | None = None  # until its thresholds are needed


class Fits:
    """For one set of features. The latest few are in memory, and a command's own is on disk for the next one."""

    def __init__(self, features: ItemFeatures, seed: int, device: torch.device) -> None:
        self._features, self._seed, self._device = features, seed, device
        self._kept: dict[Key, _Fit] = {}  # the one that was used last comes last
        self._last: tuple[Predictor, Predicted] | None = None

    def predictor(self, evidence: Evidence, *, is_quick: bool = False) -> Predictor:
        return self._fit(evidence, is_quick).predictor

    def tagger(self, evidence: Evidence, *, is_quick: bool = False, is_stored: bool = False) -> FittedTagger:
        fit = self._fit(evidence, is_quick)
        if fit.tagger is None:
            decider = Decider.fit(fit.predictor, evidence, QUICK_THRESHOLD_ROWS if is_quick else THRESHOLD_ROWS)
            fit.tagger = self._whole(evidence, fit.predictor, decider)
            if is_stored and not is_quick:
                content = {"predictor": fit.predictor.content(), "decider": decider.content()}
                self._features.cache.put("model", self._key(evidence, is_quick), content)
        return fit.tagger

    def pool_predicted(self, predictor: Predictor, evidence: Evidence) -> Predicted:
        """The last result is kept, as a page asks for it again after each check."""
        if self._last is None or self._last[0] is not predictor:
            self._last = predictor, predictor.predict(evidence.pool)
        return self._last[1]

    def cross_validated(self, evidence: Evidence, *, is_quick: bool = False) -> CrossValidated:
        key = self._key(evidence, is_quick)
        if stored := self._features.cache.get("held_out", key):
            return CrossValidated(*map(unpacked, stored))
        found = cross_validated(evidence, self._template(is_quick))
        self._features.cache.put("held_out", key, list(map(packed, found)))
        return found

    def _fit(self, evidence: Evidence, is_quick: bool) -> _Fit:
        key = self._key(evidence, is_quick)
        fit = self._kept.pop(key, None)
        if fit is None and not is_quick:
            fit = self._stored(evidence, key)
        if fit is None:
            fit = _Fit(Predictor.fit(evidence, self._template(is_quick)))
        self._kept[key] = fit
        if len(self._kept) > N_KEPT:
            del self._kept[next(iter(self._kept))]
        return fit

    def _stored(self, evidence: Evidence, key: Key) -> _Fit | None:
        if not (content := self._features.cache.get("model", key)):
            return None
        network = evidence.trained and evidence.trained.network
        predictor = Predictor.from_content(content["predictor"], evidence.scheme, network).to(self._device, network)
        decider = Decider.from_content(evidence.scheme, content["decider"])
        return _Fit(predictor, self._whole(evidence, predictor, decider))

    def _whole(self, evidence: Evidence, predictor: Predictor, decider: Decider) -> FittedTagger:
        layout, featuriser = self._features.layout, self._features.featuriser
        return FittedTagger(evidence.scheme, layout, featuriser, predictor, decider, Originals.among(evidence))

    def _template(self, is_quick: bool) -> Model:
        model = GPB2M(seed=self._seed, n_inducing=QUICK_ROWS) if is_quick else GPB2M(seed=self._seed)
        return model.to(self._device)

    def _key(self, evidence: Evidence, is_quick: bool) -> Key:
        return evidence.digest, self._seed, is_quick
