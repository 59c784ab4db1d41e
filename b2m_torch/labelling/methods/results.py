"""The methods of a `LabellingProject` that give its tags and its model."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd

from b2m_torch._utils.options import Count, Flag, Probability, among, checked
from b2m_torch.errors import InputError, note
from b2m_torch.labelling.methods.base import PathName, Precision, ProjectBase, written
from b2m_torch.labelling.sheets import exporting, handing_out
from b2m_torch.labelling.store import networks
from b2m_torch.labelling.store.database import transaction

if TYPE_CHECKING:
    from b2m_torch.labelling.learning.tuning import TuningResult
    from b2m_torch.tagger.tagger import Tagger

Format = Annotated[str, among("format", ["transformers"])]


class Tagging(ProjectBase):
    @checked
    def predict(
        self,
        pool: Any = None,
        out: PathName | None = None,
        *,
        embeddings: Any = None,
        precision: Precision | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        labels: str | None = None,
        label_column: str | None = None,
        teacher: Any = None,
        share: Probability | None = None,
    ) -> pd.DataFrame:
        """Every item with its tags, their source and their probabilities. With `pool`, those rows in their place.

        With a `precision`, `tags` has only what reaches it, and `to_check` the other likely tags. If the pool has true
        tags, `attrs["scores"]` says how well they were predicted. `labels`, `label_column` and `header` are
        `create`'s. A `teacher` is asked about the `share` of the items that is most in doubt.
        """
        from b2m_torch.labelling.analysing import drifting
        from b2m_torch.labelling.claims import tagging
        from b2m_torch.tagger.tables import NewItems

        self._check_path(out, handing_out.check_output_path)
        snapshot = self._snapshot()
        new = NewItems(pool, embeddings, encoding, labels, label_column, header)
        cascade = tagging.cascade_for(snapshot, teacher, share)
        if pool is None:
            if labels or label_column or embeddings is not None:
                raise InputError("Embeddings and true labels belong to a file of new items, and none is named.")
            return written(tagging.tagged(snapshot, precision, cascade), out)
        table, sample = tagging.job_for(snapshot, new, precision, cascade).whole()
        drifting.note_of_tagged(snapshot, sample)
        return written(table, out)

    @checked
    def predict_file(
        self,
        pool: Any,
        out: PathName,
        *,
        precision: Precision | None = None,
        teacher: Any = None,
        share: Probability | None = None,
        scheduler: str | None = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """`predict` for a file of any length, in constant memory. Gives the number of `rows`, and any `scores`.

        A run that was stopped goes on where it was. `scheduler` is the address of a Dask cluster for the parts.
        """
        from b2m_torch.labelling.analysing import drifting
        from b2m_torch.labelling.claims import tagging
        from b2m_torch.tagger.streaming import tag_file
        from b2m_torch.tagger.tables import NewItems

        self._check_path(out, handing_out.check_output_path)
        snapshot = self._snapshot()
        cascade = tagging.cascade_for(snapshot, teacher, share)
        job = tagging.job_for(snapshot, NewItems(pool, **reading), precision, cascade)
        checks = snapshot.ledger.checks.verdicts
        stamp = snapshot.evidence.digest, snapshot.settings["seed"], job.tagger.decider.promise, checks
        tagged = tag_file(job, Path(out), stamp, scheduler)
        drifting.note_of_tagged(snapshot, tagged.sample)
        return {"rows": tagged.n_rows, "scores": tagged.scores}

    def explain(self, item_id: object, tag: str | None = None) -> list[dict[str, Any]]:
        """For a tag, or for each that is suggested: the words, hints and nearest answered items that weighed most.

        Of a long text it gives the tag's best `passage` too, and weighs the words within that. An item that waits for
        its answer in an audit is refused.
        """
        from b2m_torch.labelling.learning.explaining import check_is_not_blind, explain

        snapshot = self._snapshot()
        tags = None if tag is None else [snapshot.tag_set.find(tag)]
        item = snapshot.features.position(item_id)
        check_is_not_blind(snapshot, item)
        return explain(snapshot, item, tags)

    @checked
    def passages(
        self, tags: str | Iterable[str] | None = None, n: Count = 1, *, out: PathName | None = None
    ) -> pd.DataFrame:
        """The n passages of each item that speak most for each of these tags, or else for the tags that it has.

        They are the model's choice, even for a person's tag, and a file's column `source` says so. The columns are
        `item_id`, and then those of `Tagger.passages`.
        """
        from b2m_torch.labelling.learning.passages import project_passages

        self._check_path(out, handing_out.check_output_path)
        table = project_passages(self._snapshot(), tags, n)
        written(table.assign(source="model"), out)
        return table

    def tagger(self, *, precision: Precision | None = None) -> "Tagger":
        """The model of all answers so far, with all that it needs to tag new items anywhere, and any promise."""
        from b2m_torch.labelling.claims import tagging
        from b2m_torch.tagger.tagger import tagger_of

        return tagger_of(tagging.for_export(self._snapshot(), precision))

    @checked
    def tune(self, *, undo: Flag = False, redo: Flag = False) -> "TuningResult | None":
        """Fine-tune the text encoder, and keep it if held-out items show that it helps.

        It takes minutes and holds no lock. If it is stopped, nothing has changed. `undo` sets the network aside as the
        project's one spare, and `redo` brings that back.
        """
        if undo and redo:
            raise InputError("Give only one of undo and redo.")
        if undo or redo:
            with transaction(self.folder, write=True):  # so that two such changes take turns
                _change_network(self.folder, takes_the_spare=redo)
            return None
        from b2m_torch.labelling.learning import tuning

        return tuning.tune(self._snapshot())

    @checked
    def export(
        self, out: PathName | None = None, *, precision: float | None = None, format: Format | None = None
    ) -> pd.DataFrame:
        """People's answers with their items, and never a model's. To a file that ends in .pt, it writes the tagger.

        With `format="transformers"`, it trains a classifier that runs without this package, and writes it to a folder.
        """
        if format:
            from b2m_torch.labelling.learning import tuning

            if out is None or precision is not None:
                raise InputError("An export for transformers takes a folder, and no precision.")
            tuning.export(self._snapshot(), Path(out))
            return self.export()
        is_tagger = out is not None and Path(out).suffix.lower() == ".pt"
        if precision is not None and not is_tagger:
            raise InputError("Only a tagger, in a file that ends in .pt, takes a precision.")
        with transaction(self.folder) as store:
            table, tags = exporting.answer_table(store), store.tags().names
        if out is not None and is_tagger:
            self.tagger(precision=precision).save(out)
        elif out is not None:
            self._check_path(out, handing_out.check_output_path)
            exporting.write_answers(table, tags, Path(out))
        return table


def _change_network(folder: Path, *, takes_the_spare: bool) -> None:
    had_one = networks.in_use(folder)
    if not takes_the_spare:
        networks.set_aside(folder)
    elif networks.spare(folder):
        networks.take_the_spare(folder)
    else:
        raise InputError("The project has no spare network to bring back.")
    if had_one:
        note(f"The network that was in use is now {folder / networks.SPARE}. b2m tune --redo brings it back.")
