"""Fine-tuning on all that a project knows but for its audit, and the check of whether that helps."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from b2m_torch._utils.progress import report, showing, silenced
from b2m_torch.data.groups import normalised
from b2m_torch.errors import InputError, note
from b2m_torch.evaluation.audit import scores
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.name_hints import spoken
from b2m_torch.features.passages import Passages
from b2m_torch.labelling.claims.measuring import on_the_audit
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.learning.stored_network import StoredNetwork, parts_of
from b2m_torch.labelling.store import networks
from b2m_torch.labelling.store.queries import AUDIT
from b2m_torch.predictor.cases import Cases
from b2m_torch.predictor.evidence import Evidence, Trained
from b2m_torch.predictor.predictor import Predictor
from b2m_torch.predictor.trust import as_labels
from b2m_torch.tagger.decider import like_new, thresholds_of
from b2m_torch.tuning import folders
from b2m_torch.tuning.network import Network
from b2m_torch.tuning.training import Material, Trainer, spliced
from b2m_torch.tuning.windows import chosen_windows, scores_of_windows, window_spans, window_targets

HELD_SHARE, FEWEST_HELD, MOST_HELD = 0.2, 10, 500
MOST_TAUGHT, MOST_OPEN = 5000, 2000  # items with an answer or a guess, and with neither
# How often the network sees a taught text and an open one: before the check, after it, and for an export.
FIRST_TIMES, LAST_TIMES, EXPORT_TIMES = (4, 1), (2, 1), (4, 2)
TAUGHT_WINDOWS, OPEN_WINDOWS = 8, 2  # the most that it learns from, of a long text
N_SPLICED, MOST_SPLICED = 4, 6000  # for each text of an export, and in all
STANDARD_ERRORS = 1.65  # by which the error must fall


@dataclass(frozen=True)
class TuningResult:
    kept: bool
    held_out: int  # items
    error: tuple[float, float] | None = None  # squared, for each of them, without the network and with it
    f1: tuple[float, float] | None = None

    def __str__(self) -> str:
        if not self.error or not self.f1:
            return f"Nothing was tuned: the check takes {round(FEWEST_HELD / HELD_SHARE)} answers or guesses."
        verdict = (
            "The fine-tuned encoder is kept."
            if self.kept
            else "Fine-tuning did not clearly help, so nothing was changed."
        )
        figures = "the squared error went from {:.3f} to {:.3f}, and micro F1 from {:.3f} to {:.3f}".format(
            *self.error, *self.f1
        )
        return f"{verdict} Against the answers and guesses of {self.held_out:,} held-out items, {figures}."


class Tuner:
    """Items are their places in the pool."""

    def __init__(self, snapshot: Snapshot) -> None:
        features, answers = snapshot.features, snapshot.answers
        if not isinstance(encoder := features.encoder, TextEncoder):
            raise InputError("Fine-tuning needs a project of texts that was made with an encoder, such as english.")
        if not len(snapshot.labelled) and not snapshot.guesses:
            raise InputError("There are no answers or guesses to fine-tune on yet.")
        self.snapshot, self._seed = snapshot, snapshot.settings["seed"]
        self._generator = np.random.default_rng(self._seed)
        self._texts = features.texts[features.present]
        pool = replace(snapshot.evidence.pool, texts=self._texts)
        self._evidence = evidence = replace(snapshot.evidence, pool=pool, trained=None)
        self._groups, n_tags = evidence.rules.members, len(snapshot.scheme.names)
        is_one_group = list(map(len, self._groups)) == [n_tags]
        self.network = Network(encoder, n_tags, is_one_group, reads_all=True)

        audited = features.digests[[item for item, state in answers.states.items() if state == AUDIT]]
        usable = np.flatnonzero(~np.isin(pool.digests, [*audited, 0]))  # neither the audit's texts, nor their copies
        if not len(usable):
            raise InputError("There is no text outside the audit to fine-tune on.")
        usable = self._generator.permutation(usable)
        is_answered = np.isin(usable, evidence.answered.places)
        is_guessed = np.isin(usable, evidence.guessed_places) & ~is_answered
        self._taught = np.concatenate([usable[is_answered], usable[is_guessed]])[:MOST_TAUGHT]
        self._open = usable[~is_answered & ~is_guessed][:MOST_OPEN]

    def tune(self) -> TuningResult:
        snapshot, digests = self.snapshot, self._evidence.pool.digests
        held = self._taught[:: max(round(1 / HELD_SHARE), len(self._taught) // MOST_HELD)]
        if len(held) < FEWEST_HELD:
            return TuningResult(False, 0)
        report("Fitting the model without the held-out items")
        unseen = np.flatnonzero(np.isin(digests, digests[held]))
        without = self._evidence.without(unseen)
        material = self._material(snapshot.fits.predictor(without), FIRST_TIMES, unseen)
        trainer = Trainer(self.network, material, self._seed)
        trainer.train(material, (0, 0.6))
        result = self._checked(without, held)
        if result.kept:
            untuned = snapshot.predictor.with_network_of(self._evidence)
            trainer.train(self._material(untuned, LAST_TIMES), (0.6, 1))
            answered, guessed = snapshot.labelled, snapshot.guesses.items
            parts = parts_of(snapshot.tag_set)
            stored = StoredNetwork(self.network, snapshot.features, parts, answered, guessed, untuned.reliance)
            self.network.remember(snapshot.features.texts, snapshot.features.cache.folder)  # so nobody waits later
            networks.put_in_use(snapshot.features.folder, stored.save)
        return result

    def export(self, folder: Path) -> None:
        """A network that must stand alone, so it also learns what the project's tagger says of spliced texts."""
        snapshot, predictor, evidence = self.snapshot, self.snapshot.predictor, self._evidence
        folders.check_is_free(folder)
        material = self._material(predictor, EXPORT_TIMES)
        report("Making up more texts to learn from")
        trainer = Trainer(self.network, material, self._seed)
        trainer.train(self._with_spliced(material), (0, 1))
        places = like_new(evidence)
        sample = self._of_network(self._texts if places is None else self._texts[places])
        folders.fold_in(self.network, thresholds_of(sample, predictor, evidence)["f1"], self._groups)
        measured = self._on_the_audit()
        counts = {
            "answers": len(snapshot.labelled),
            "guesses": len(snapshot.guesses.items),
            "examples": len(snapshot.guesses.examples),
            "texts": len(self._texts),
            "longer": sum(not self.network.fits(text) for text in self._texts),
        }
        folders.write(self.network, snapshot.scheme, counts, measured, folder)
        if counts["longer"]:
            advice = "The code in README.md reads the whole of a text."
            note(f"{folders.longer_texts(self.network, counts)} {folders.openings_only(measured)} {advice}")
        ours = measured and measured["overall"]["f1"]
        projects = measured and on_the_audit(snapshot, snapshot.tagger)["overall"]["f1"]
        if ours and projects:
            note(f"On the audit, its micro F1 is {ours['value']:.3f}, and the project's own {projects['value']:.3f}.")
        else:
            note("No audit has measured it. With many tags it can be worse than the project's own model.")

    def _on_the_audit(self) -> dict[str, Any] | None:
        """The network's own figures for whole texts and, if any text is too long for a window, its F1 for openings."""
        network, audit, names = self.network, self.snapshot.ledger.audit, self.snapshot.scheme.names
        if not len(audit.items):
            return None
        texts = self.snapshot.features.texts[audit.items]
        measured = scores(audit.y, folders.decisions(network, self._of_network(texts)), names)
        f1_of_openings = None
        if not all(map(network.fits, texts)):
            given = folders.decisions(network, network.of_windows(list(map(network.opening, texts))))
            f1_of_openings = scores(audit.y, given, names)["overall"]["f1"]
        return measured | {"scope": audit.scope(names), "f1_of_openings": f1_of_openings}

    def _material(self, predictor: Predictor, times: tuple[int, int], unseen: np.ndarray | None = None) -> Material:
        """Targets are answers, then guesses as far as their teacher is trusted, and else the probabilities."""
        evidence, examples = self._evidence, self.snapshot.guesses.examples
        left_out = np.empty(0, np.int64) if unseen is None else unseen
        taught, others = np.setdiff1d(self._taught, left_out), np.setdiff1d(self._open, left_out)
        places = np.concatenate([taught, others])
        cases, answers = evidence.pool[places], evidence.answers_at(places)
        p, guesses = predictor.probabilities(cases), predictor.guesses(cases.keys)
        targets = np.where(np.isnan(answers), p + guesses.reliance * np.nan_to_num(guesses.scores - p), answers)
        if evidence.examples is not None:
            p = predictor.of_model(evidence.examples.rows)
            targets = np.vstack([targets, p + predictor.reliance * np.nan_to_num(evidence.examples.scores - p)])
        counts = np.repeat([times[0], times[1], times[0]], [len(taught), len(others), len(examples)])
        targets = normalised(torch.from_numpy(targets), self._groups).numpy()
        most = np.repeat([TAUGHT_WINDOWS, OPEN_WINDOWS, TAUGHT_WINDOWS], [len(taught), len(others), len(examples)])
        return self._in_windows(Material([*self._texts[places], *examples], targets, counts), most, predictor, cases)

    def _in_windows(self, whole: Material, most: np.ndarray, predictor: Predictor, cases: Cases) -> Material:
        """Each long text gives way to `most` of its windows, (N,). `cases` are the first texts, and examples follow."""
        texts, targets, times = [], [], []
        for row, (text, y, n_times) in enumerate(zip(*whole, strict=True)):
            spans = np.array(window_spans(text, self.network.fits))
            if len(spans) == 1:
                texts.append(text)
                targets.append(y)
                times.append(n_times)
                continue
            windows = [text[start:end] for start, end in spans]
            passages = cases.passages[row : row + 1] if cases.passages is not None and row < len(cases) else None
            scores = self._scores(windows, spans, predictor, passages)
            chosen = chosen_windows(y, scores, most[row], self._generator)
            texts += [windows[window] for window in chosen]
            targets += list(window_targets(y, scores, is_one_group=self.network.is_one_group)[chosen])
            times += [n_times] * len(chosen)
        return Material(texts, np.array(targets), np.array(times))

    def _scores(
        self, windows: list[str], spans: np.ndarray, predictor: Predictor, passages: Passages | None
    ) -> np.ndarray:
        """What the student makes of each window of one text, (W, L). Without passages, it takes each for an item."""
        if predictor.passages is None or passages is None:
            rows = self.snapshot.features.of_texts(windows)
            assert rows is not None
            scores = predictor.of_model(rows)
        else:
            places = passages.spans[passages.rows]
            places = places - places[0, 0]  # the text has been stripped since
            scores = scores_of_windows(spans, places, predictor.passages.passage_probabilities(passages))
        return self.snapshot.scheme.with_ancestors(scores)

    def _with_spliced(self, material: Material) -> Material:
        snapshot, tagger = self.snapshot, self.snapshot.tagger
        n_spliced = min(N_SPLICED * len(material.texts), MOST_SPLICED)
        texts = spliced(material.texts, list(map(spoken, snapshot.scheme.names)), n_spliced, self._generator)
        texts = [self.network.windows(text)[0] for text in texts]  # the tagger must see no more than the network
        like = self._generator.choice([*self._taught, *self._open], len(texts))  # for any other columns
        items = snapshot.features.collection(snapshot.features.present[like]).items(snapshot.scheme)
        with silenced():
            p = tagger.tagged(replace(items, texts=texts)).decisions.p
        times = np.append(material.times, [1] * len(texts))
        return Material([*material.texts, *texts], np.vstack([material.targets, p]), times)

    def _checked(self, without: Evidence, held: np.ndarray) -> TuningResult:
        """It helps if the squared error falls by more than chance. The log loss would hang on a few wrong guesses.

        `without` is the evidence that the network has learned, which says nothing of the `held` items.
        """
        cases, answers = self._evidence.pool[held], self._evidence.answers_at(held)
        predictor = self.snapshot.fits.predictor(without)
        guessed = self.snapshot.predictor.guesses(cases.keys).scores
        y = np.where(np.isnan(answers), as_labels(torch.from_numpy(guessed)).numpy(), answers)
        weights = np.where(np.isnan(answers), predictor.reliance, 1) * ~np.isnan(y)
        y = np.nan_to_num(y)

        n_known = len(without.answered.places), len(without.guessed_places)
        trained = Trained(self.network, np.arange(y.shape[1]), *n_known, np.empty(0, np.int64), predictor.reliance)
        tuned = predictor.with_network_of(replace(without, trained=trained))
        both = np.stack([predictor.unguessed(cases), tuned.unguessed(cases)])
        losses = (weights * (both - y) ** 2).sum(2)  # (2, N)
        f1 = [_f1_around_the_best(y, p, weights) for p in both]
        gains = losses[0] - losses[1]
        is_kept = gains.mean() > STANDARD_ERRORS * gains.std() / np.sqrt(len(held))
        return TuningResult(bool(is_kept), len(held), tuple(losses.mean(1).tolist()), (f1[0], f1[1]))

    def _of_network(self, texts: np.ndarray) -> np.ndarray:
        return self.network.items(texts.tolist())


def _f1_around_the_best(y: np.ndarray, p: np.ndarray, weights: np.ndarray) -> float:
    """Micro F1, averaged over giving from 0.8 to 1.25 times as many tags as there are, which steadies it."""
    order, n_true = np.argsort(-p, axis=None, kind="stable"), (weights * y).sum()
    hits, given = ((weights * own).flat[order].cumsum() for own in (y, 1))
    return float(
        np.interp(n_true * np.geomspace(0.8, 1.25, 20), given, 2 * hits / (given + n_true).clip(min=1e-9)).mean()
    )


def tune(snapshot: Snapshot) -> TuningResult:
    with showing(in_logs=True):
        return Tuner(snapshot).tune()


def export(snapshot: Snapshot, folder: Path) -> None:
    with showing(in_logs=True):
        Tuner(snapshot).export(folder)
