"""Fine-tuning on all that a project knows but for its audit, and the check of whether that helps."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from b2m_torch._utils.progress import report, showing, silenced
from b2m_torch.data.groups import normalised
from b2m_torch.errors import InputError, note
from b2m_torch.evaluation.audit import scores
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.name_hints import spoken
from b2m_torch.labelling.learning.promises import audit_scores
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.learning.stored_network import StoredNetwork, parts_of, reliance_of
from b2m_torch.labelling.store.database import NETWORK
from b2m_torch.labelling.store.queries import AUDIT
from b2m_torch.models.decisions import goal_thresholds
from b2m_torch.models.taught.trust import as_labels
from b2m_torch.tagger.tagger import Tagger
from b2m_torch.tagger.tuned import Tuned
from b2m_torch.tuning import folders
from b2m_torch.tuning.network import Network
from b2m_torch.tuning.training import Lesson, Trainer, spliced

HELD_SHARE, FEWEST_HELD, MOST_HELD = 0.2, 10, 500
MOST_TAUGHT, MOST_OPEN = 5000, 2000  # items with an answer or a guess, and with neither
# How often the network sees a taught text and an open one: before the check, after it, and for an export.
FIRST_TIMES, LAST_TIMES, EXPORT_TIMES = (4, 1), (2, 1), (4, 2)
N_SPLICED, MOST_SPLICED = 4, 6000  # for each text of an export, and in all
EVIDENCE = 1.65  # in standard errors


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
    def __init__(self, snapshot: Snapshot) -> None:
        features, answers = snapshot.features, snapshot.answers
        if not isinstance(encoder := features.encoder, TextEncoder):
            raise InputError("Fine-tuning needs a project of texts that was made with an encoder, such as english.")
        if not len(snapshot.labelled) and not snapshot.guesses:
            raise InputError("There are no answers or guesses to fine-tune on yet.")
        self.snapshot, self._seed = snapshot, snapshot.settings["seed"]
        self._generator, self._groups = np.random.default_rng(self._seed), snapshot.untuned.model.groups
        self.network = Network(encoder, n_tags := len(snapshot.scheme.names), list(map(len, self._groups)) == [n_tags])
        audited = features.digests[[item for item, state in answers.states.items() if state == AUDIT]]
        usable = features.present[~np.isin(features.digests[features.present], [*audited, 0])]  # nor their copies
        usable = self._generator.permutation(usable)
        taught = [
            usable[np.isin(usable, own)]
            for own in (snapshot.labelled, np.setdiff1d(snapshot.guesses.items, snapshot.labelled))
        ]
        self._taught, self._open = (
            np.concatenate(taught)[:MOST_TAUGHT],
            usable[~np.isin(usable, np.concatenate(taught))][:MOST_OPEN],
        )
        if not len(usable):
            raise InputError("There is no text outside the audit to fine-tune on.")

    def tune(self) -> TuningResult:
        snapshot, digests = self.snapshot, self.snapshot.features.digests
        held = self._taught[:: max(round(1 / HELD_SHARE), len(self._taught) // MOST_HELD)]
        if len(held) < FEWEST_HELD:
            return TuningResult(False, 0)
        report("Fitting the model without the held-out items")
        unseen = np.flatnonzero(np.isin(digests, digests[held]))
        without = snapshot.taught(~np.isin(snapshot.labelled, unseen), unguessed=unseen)
        trainer = Trainer(self.network, lesson := self._lesson(without, FIRST_TIMES, unseen), self._seed)
        trainer.train(lesson, (0, 0.6))
        if (result := self._checked(without, held)).kept:
            trainer.train(self._lesson(snapshot.untuned, LAST_TIMES), (0.6, 1))
            about = (
                parts_of(snapshot.tag_set),
                snapshot.labelled,
                snapshot.guesses.items,
                reliance_of(snapshot.untuned.model),
            )
            stored = StoredNetwork(self.network, snapshot.features, *about)
            _ = stored.probabilities  # now, so that nobody waits for them later
            stored.save(snapshot.features.folder / NETWORK)
        return result

    def export(self, folder: Path) -> None:
        """A network that must stand alone, so it also learns what the project's tagger says of spliced texts."""
        snapshot, tagger = self.snapshot, self.snapshot.tagger
        folders.check_is_free(folder)
        lesson = self._lesson(tagger, EXPORT_TIMES)
        report("Making up more texts to learn from")
        n_spliced = min(N_SPLICED * len(lesson.texts), MOST_SPLICED)
        texts = spliced(lesson.texts, list(map(spoken, tagger.tags)), n_spliced, self._generator)
        with silenced():
            like = self._generator.choice([*self._taught, *self._open], len(texts))  # for any other columns
            p = tagger.probabilities(replace(snapshot.features.collection(like).items(snapshot.scheme), texts=texts))
        trainer = Trainer(self.network, lesson, self._seed)
        trainer.train(
            Lesson([*lesson.texts, *texts], np.vstack([lesson.targets, p]), np.append(lesson.times, [1] * len(p))),
            (0, 1),
        )
        sample = torch.from_numpy(self._of_network(snapshot.like_new()))
        thresholds = goal_thresholds(sample, tagger.model.labels.cpu(), has_hints=True)[0].numpy()
        folders.fold_in(self.network, thresholds, self._groups)
        audit, measured = snapshot.ledger.audit, None
        if len(audit.items):
            given = folders.decisions(self.network, self._of_network(audit.items))
            measured = scores(audit.y, given, snapshot.scheme.names) | {"scope": audit.scope(snapshot.scheme.names)}
        counts = {
            "answers": len(snapshot.labelled),
            "guesses": len(snapshot.guesses.items),
            "examples": len(snapshot.guesses.examples),
        }
        folders.write(self.network, snapshot.scheme, counts, measured, folder)
        ours, projects = (own and own["overall"]["f1"] for own in (measured, audit_scores(snapshot)))
        if ours and projects:
            note(f"On the audit, its micro F1 is {ours['value']:.3f}, and the project's own {projects['value']:.3f}.")
        else:
            note("No audit has measured it. With many tags it can be worse than the project's own model.")

    def _lesson(self, tagger: Tagger, times: tuple[int, int], unseen: np.ndarray | None = None) -> Lesson:
        """Targets are answers, then guesses as far as the teacher is trusted, and else the tagger's probabilities."""
        snapshot, guesses = self.snapshot, self.snapshot.guesses
        taught, others = (
            np.setdiff1d(own, [] if unseen is None else unseen).astype(np.int64) for own in (self._taught, self._open)
        )
        items, reliance = np.concatenate([taught, others]), reliance_of(tagger.model)
        p, answers = snapshot.probabilities_by(tagger, items), snapshot.scheme.usable(snapshot.answers.of(items))
        targets = np.where(np.isnan(answers), p + reliance * np.nan_to_num(guesses.of(items) - p), answers)
        if (rows := snapshot.features.of_texts(guesses.examples)) is not None:
            p = tagger.row_probabilities(rows)
            targets = np.vstack([targets, p + reliance * np.nan_to_num(guesses.example_tags - p)])
        counts = np.repeat([times[0], times[1], times[0]], [len(taught), len(others), len(guesses.examples)])
        targets = normalised(torch.from_numpy(targets), self._groups).numpy()
        return Lesson([*(snapshot.features.texts[item] for item in items), *guesses.examples], targets, counts)

    def _checked(self, tagger: Tagger, held: np.ndarray) -> TuningResult:
        """It helps if the squared error falls by more than chance. The log loss would hang on a few wrong guesses."""
        snapshot, answers = self.snapshot, self.snapshot.answers.of(held)
        y = np.where(np.isnan(answers), as_labels(torch.from_numpy(snapshot.guesses.of(held))).numpy(), answers)
        weights = np.where(np.isnan(answers), reliance_of(tagger.model), 1) * ~np.isnan(y)
        before, y = tagger.row_probabilities(snapshot.features.rows(held)), np.nan_to_num(y)
        both = np.stack([before, Tuned.whole(self.network).blend(before, self._of_network(held), self._groups)])
        losses = (weights * (both - y) ** 2).sum(2)  # (2, N)
        f1 = [_f1_around_the_best(y, p, weights) for p in both]
        gains = losses[0] - losses[1]
        is_kept = gains.mean() > EVIDENCE * gains.std() / np.sqrt(len(held))
        return TuningResult(bool(is_kept), len(held), tuple(losses.mean(1).tolist()), (f1[0], f1[1]))

    def _of_network(self, items: np.ndarray) -> np.ndarray:
        return self.network.items([self.snapshot.features.texts[item] for item in items])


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
