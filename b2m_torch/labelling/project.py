"""`LabellingProject`: the loop from a collection with no labels to tagged output."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from b2m_torch._utils.options import Count, Flag, Positive, Probability, Seed, among, checked
from b2m_torch.errors import InputError, how, listed, note
from b2m_torch.io.tag_lists import Groups, Tags, new_tags, one_line
from b2m_torch.io.writing import write_table
from b2m_torch.labelling.analysing.paper_methods import Publishing
from b2m_torch.labelling.sheets import check_sheets, exporting, handing_out, teaching
from b2m_torch.labelling.sheets.reading import read_sheet
from b2m_torch.labelling.status import Ledger, status
from b2m_torch.labelling.store import backups, networks, states
from b2m_torch.labelling.store.database import FILE_NAME, NETWORK, transaction
from b2m_torch.labelling.store.queries import POSTPONED, Store
from b2m_torch.labelling.store.tag_changes import TagEditor

if TYPE_CHECKING:
    from b2m_torch.labelling.learning.asking import Asker
    from b2m_torch.labelling.learning.snapshot import Snapshot
    from b2m_torch.labelling.learning.tuning import TuningResult
    from b2m_torch.tagger.tagger import Tagger
    from b2m_torch.teachers.replies import Asked

PathName = str | os.PathLike[str]
Precision = Annotated[Positive, Field(lt=1)]
Format = Annotated[str, among("format", ["transformers"])]
MOST_ATTEMPTS = 8


class LabellingProject(Publishing):
    """A folder that holds a collection, its answers and the batches handed out. Each method is one `b2m` command.

    The object keeps nothing in memory, so several programs can work on one project. Models run on `device`.
    """

    def __init__(self, folder: PathName, *, device: str = "cpu") -> None:
        self.folder, self._device = Path(folder), device
        with transaction(self.folder, verify=True):
            pass

    @classmethod
    def restore(cls, folder: PathName, *, device: str = "cpu") -> Self:
        """Put the latest whole backup in the place of a damaged project's file, which is kept."""
        note(str(backups.restore(Path(folder))))
        return cls(folder, device=device)

    @classmethod
    @checked
    def create(
        cls,
        folder: PathName,
        pool: Any,
        *,
        labels: Tags | None = None,
        groups: Groups | None = None,
        id_column: str | None = None,
        text_column: str | Sequence[str] = (),
        image_column: str | None = None,
        feature_columns: str | Sequence[str] = (),
        guess_column: str | None = None,
        label_column: str | None = None,
        blank_is_none: bool = False,
        embeddings: Any = None,
        encoder: PathName | None = None,
        seed: Seed = 0,
        overlap: Probability = 0.0,
        ignore_columns: str | Sequence[str] = (),
        encoding: str | None = None,
        header: bool | None = None,
        device: str = "cpu",
    ) -> Self:
        """Make a project. A column that is not named is guessed, and '' says that there is none.

        Args:
            pool: a table's file, a data frame, a list of texts, a folder of images, or embeddings alone.
            labels: the tags, a dictionary of descriptions, or a tag list's `Path`. By default, the label column's,
                or none yet.
            groups: a name for each list of tags of which exactly one applies.
            text_column: the one or more columns that the features come from.
            image_column: a column of images' paths, which start from the table's folder.
            feature_columns: columns of numbers or categories, alone or beside texts or images.
            guess_column: guesses that you have already, such as an LLM's. They count as a teacher's, never as answers.
            label_column: a column of answers that exist already, written as in a sheet.
            blank_is_none: whether a blank there says that no tag applies, and not that there is no answer.
            embeddings: ready features (M, D), in the order of the pool's rows: an array, or a .npy or .npz file.
            encoder: "english", "multilingual", "images", or any model's name on the hub or folder.
            overlap: the share of a named person's batch that a second person answers too.
            ignore_columns: columns to leave out of the project, and so of its sheets.
            encoding, header: of a text file that is not UTF-8; whether the table's first row has names.
        """
        given = locals()
        from b2m_torch.items.labelled import Request
        from b2m_torch.labelling import adding

        if (Path(folder) / FILE_NAME).exists():
            advice = how("Go on with b2m next, or add items with b2m add.", "Reload the page to see it.")
            raise InputError(f"{Path(folder)} is a project already. {advice}")
        request = Request(**{field.name: given[field.name] for field in fields(Request)})
        adding.create(Path(folder), pool, request, device, seed=seed, overlap=overlap)
        project = cls(folder, device=device)
        backups.back_up(project.folder)
        project._snapshot().features.prepare()
        return project

    def add_items(
        self,
        pool: Any,
        *,
        embeddings: Any = None,
        labels: Tags | None = None,
        label_column: str | None = None,
        blank_is_none: bool = False,
        ignore_columns: str | Sequence[str] = (),
        encoding: str | None = None,
        header: bool | None = None,
        override: bool = False,
    ) -> int:
        """Add rows with the columns of the first pool, and any new tags, or nothing. Gives the number of new rows.

        The answer in a row that the project has already is taken as `teach` takes it. One that the item has had
        before does not undo a later one, unless you `override` that. Such a row also fills in the item's blank cells,
        but for its texts. The other options are those of `create`.
        """
        from b2m_torch.items.labelled import Request
        from b2m_torch.labelling import adding
        from b2m_torch.labelling.analysing import drifting

        request = Request(
            labels=labels,
            label_column=label_column,
            blank_is_none=blank_is_none,
            embeddings=embeddings,
            ignore_columns=ignore_columns,
            encoding=encoding,
            header=header,
        )
        n_new = adding.add(self.folder, pool, request, self._device, override=override)
        backups.back_up(self.folder)
        (snapshot := self._snapshot()).features.prepare()
        drifting.note_of_added(snapshot, n_new)
        return n_new

    def add_tags(self, labels: Tags) -> list[str]:
        """Add tags, which a dictionary describes, and give their names. On the answers so far, they are unknown."""
        with self._editing_tags() as editor:
            return list(editor.add(labels))

    def tags(self) -> pd.DataFrame:
        """Each tag with its parent, description and group."""
        with transaction(self.folder) as store:
            scheme = store.tags().scheme
        rows = [
            (tag, scheme.parents.get(tag, ""), text, scheme.group_of.get(tag, ""))
            for tag, text in scheme.descriptions.items()
        ]
        return pd.DataFrame(rows, columns=["tag", "parent", "description", "group"])

    def rename_tag(self, old: str, new: str) -> None:
        """Sheets may go on using the old name."""
        with self._editing_tags() as editor:
            editor.rename(old, new)

    def merge_tags(self, tags: str | Sequence[str], *, into: str) -> None:
        """`into` is a new name, or any tag's. An item has it if it had any of the tags."""
        with self._editing_tags() as editor:
            editor.merge(new_tags(tags), into)

    def remove_tag(self, tag: str) -> None:
        """The project's file keeps what people said of it."""
        with self._editing_tags() as editor:
            editor.remove(tag)

    def describe_tag(self, tag: str, description: str) -> None:
        """People see the description, and the model learns from it."""
        with self._editing_tags() as editor:
            editor.describe(tag, description)

    def set_parent(self, tag: str, parent: str | None) -> None:
        """An item that has the tag has its parent too, in answers and in predictions."""
        with self._editing_tags() as editor:
            editor.set_parent(tag, parent)

    def set_group(self, name: str, tags: str | Iterable[str] | None) -> None:
        """Exactly one of these tags applies to an item. Answers that break that go to review. With none, it ends."""
        with self._editing_tags() as editor:
            n_broken = editor.set_group(name, () if tags is None else tags)
        if n_broken:
            note(f"{n_broken:,} answers give no tag of a group, or several. b2m review lists them first.")

    def undo_tag_change(self) -> str:
        """Take back the last change of the tags, and say what it was. Each call goes one further back."""
        with self._editing_tags() as editor:
            return editor.undo()

    def remove_items(self, ids: str | Iterable[object], *, restore: bool = False) -> None:
        """Junk is no longer handed out, learned from or tagged. Its answers stay in the history."""
        with self._changing() as store:
            states.remove(store, items := _positions(store, ids), restore=restore)
            if not restore and (n := len(set(items) & set(store.column("SELECT item FROM draws WHERE drawn")))):
                note(f"{n:,} of these were drawn for the audit. They still count there, or it would flatter the model.")

    def postpone(self, ids: str | Iterable[object]) -> None:
        """Unanswered items are handed out again only when no other is left, or after `release` of all batches."""
        with transaction(self.folder, write=True) as store:
            states.postpone(store, items := _positions(store, ids))
            if others := [item for item in items if store.state(item) != POSTPONED]:
                note(f"Not postponed: {listed(store.items(others).index.tolist())}. {states.WHY_NOT_POSTPONED}")

    @checked
    def next(
        self,
        n: Count = 25,
        out: PathName | None = None,
        *,
        by: str | None = None,
        overlap: Probability | None = None,
        tag: str | None = None,
        search: str | None = None,
        like: str | None = None,
        answered: Flag = False,
    ) -> pd.DataFrame:
        """Hand out n items. The table has item_id, the items' own columns, suggested, and labels to fill in.

        Args:
            out: a file for it; a .json file gets Label Studio tasks. `attrs["batch"]` is the batch's number.
            by: the person who gets it. `overlap` is the share of it that another person answers too.
            tag: hunts the items likeliest to have it, among them answered ones that leave it open. With
                `answered`, it takes only those.
            search, like: takes items that have a phrase, or are nearest to an item's id.
        """
        if overlap and not by:
            raise InputError("Items go to two people only if each has a name. Give one with --by.")
        if answered and tag is None:
            raise InputError("Answered items come back for one tag. Name it with --tag.")
        steering = {"tag": tag, "search": search, "like": like, "answered_only": answered}
        return self._hand_out(out, n=n, person=one_line(by), overlap=overlap, **steering)

    @checked
    def audit(self, n: Count = 200, out: PathName | None = None, *, by: str | None = None) -> pd.DataFrame:
        """Hand out n random items with no suggestions. Their answers measure the model, and never teach it.

        What the audit so far lacks comes first: its share of items that were added, and its items for a late tag.
        """
        with transaction(self.folder, write=True) as store:
            return handing_out.hand_out(
                store, handing_out.audit_batch(store, n, one_line(by)), None if out is None else Path(out)
            )

    @checked
    def check(
        self,
        n: Count = 200,
        out: PathName | None = None,
        *,
        precision: Precision = 0.9,
        items: Any = None,
        to_check: Flag = False,
        by: str | None = None,
        teacher: Any = None,
        share: Probability | None = None,
        embeddings: Any = None,
        encoding: str | None = None,
        header: bool | None = None,
    ) -> pd.DataFrame:
        """Hand out n single tags, at random from those that would be accepted. They vouch for a precision.

        The table has item_id, the items' own columns, check, tag, question, and labels for yes or no. Teach it like any
        sheet. A checked tag is corrected in what `predict` gives, and no model learns from it.

        Args:
            items: another file to vouch for, in the place of the project's own items.
            to_check: take the likeliest of the tags that the promise holds back, to work them off.
            teacher, share: a cascade, as `predict` will have it.
        """
        from b2m_torch.labelling.claims import checking, tagging
        from b2m_torch.labelling.claims.judged import Judged
        from b2m_torch.labelling.learning.passages import cells_of_checks
        from b2m_torch.tagger.tables import NewItems

        self._check_path(out, handing_out.check_sheet_path)
        snapshot = self._snapshot()
        cascade = tagging.cascade_for(snapshot, teacher, share)
        if items is None:
            predicted = tagging.pool_predicted(snapshot, cascade)
            asked = checking.of_pool(Judged(snapshot, predicted), predicted.p, n, precision, to_check=to_check)
            passages = cells_of_checks(snapshot, asked[0])
        else:
            job = tagging.job_for(snapshot, NewItems(items, embeddings, encoding, header=header), None, cascade)
            asked = checking.of_file(snapshot, job, n, precision, to_check=to_check)
            passages = []
        with transaction(self.folder, write=True) as store:
            if store.tags().stored != snapshot.tag_set.stored:
                raise InputError("Another command has changed the tags meanwhile. Try again.")
            return check_sheets.hand_out(store, *asked, one_line(by), None if out is None else Path(out), passages)

    def teach(
        self,
        *sheets: Any,
        by: str | None = None,
        label_column: str | None = None,
        encoding: str | None = None,
        override: bool = False,
    ) -> teaching.TeachingResult:
        """Take the answers in all of the sheets or, after an error, in none.

        A sheet is a file, a data frame with item_id and labels, or a dictionary from ids to lists of tags. It does
        not undo a correction or a settlement that came after it, unless you `override` that. `by` is who answered.
        `override` also takes a sheet whose record a restore has lost, as an ordinary batch.
        `label_column` names another column than labels, or the choices of a Label Studio export.
        """
        read = [read_sheet(sheet, encoding, label_column) for sheet in sheets]
        with self._changing() as store:
            store.tags().require_some()
            return teaching.SheetImport(store).teach(read, one_line(by), override=override)

    @checked
    def ask(self, teacher: Any, n: Count = 400, *, again: Flag = False) -> "Asked":
        """Send the texts of up to n items to a teacher, and learn from its guesses. They never count as answers.

        `again` starts with the items that it has failed on, even for good.
        """
        return self._noted(self._asker(teacher).ask(n, again=again))

    @checked
    def ask_for_examples(self, teacher: Any, n: Count = 6) -> "Asked":
        """Have an LLM make up n texts for each tag, and learn from them. It gets the tags, and no item."""
        return self._noted(self._asker(teacher).make_up_examples(n))

    @checked
    def size_of_asking(
        self, teacher: Any, n: int = 400, *, of: Literal["guesses", "examples", "verdict"] = "guesses"
    ) -> dict[str, Any]:
        """For an LLM: the items, calls, tokens and cost of a job, roughly, and a prompt. It sends nothing."""
        asker = self._asker(teacher)
        if of == "verdict":
            return asker.size_about(asker.snapshot.ledger.audit.items)
        return asker.size_of_examples() if of == "examples" else asker.size_of(n)

    def add_guesses(self, table: Any) -> int:
        """Learn from guesses that you have: a file or a data frame with id and guess. Gives the number taken."""
        from b2m_torch.labelling.learning.given_guesses import add_guesses

        return add_guesses(self._snapshot(), table)

    def add_examples(self, table: Any) -> int:
        """Learn from made-up texts: a file or a data frame with text and labels. Gives the number of new ones."""
        from b2m_torch.labelling.learning.given_guesses import add_examples

        return add_examples(self._snapshot(), table)

    def verdict(self, teacher: Any = None) -> dict[str, Any]:
        """The audit's figures for the teacher, the student and their mixes. It is asked about the audit's texts."""
        from b2m_torch.labelling.learning.verdict import verdict

        return verdict(self._snapshot(), teacher)

    def release(self, *batches: int) -> int:
        """Let the unanswered items of these batches, or of all, be handed out again. Gives their number."""
        with transaction(self.folder, write=True) as store:
            return states.release(store, batches)

    def status(self) -> dict[str, Any]:
        """Counts, agreement and quality, as plain values. It fits a model once there is an audit, or 20 answers."""
        with transaction(self.folder) as store:
            ledger = Ledger.of(store)
        figures = status(ledger) | {"audit": None}
        if figures["pool"] and (ledger.audit.n_answered or figures["quality"]):
            from b2m_torch.labelling.claims.measuring import measured_status

            figures = measured_status(self._snapshot())
        return figures | {"tuned": (self.folder / NETWORK).is_file()}

    def history(self, out: PathName | None = None) -> pd.DataFrame:
        """Every answer that was ever taken, oldest first: item_id, labels, time, file, and whether it is current."""
        self._check_path(out, handing_out.check_output_path)
        with transaction(self.folder) as store:
            table = teaching.history(store)
        return _written(table, out)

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
            return _written(tagging.tagged(snapshot, precision, cascade), out)
        table, sample = tagging.job_for(snapshot, new, precision, cascade).whole()
        drifting.note_of_tagged(snapshot, sample)
        return _written(table, out)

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

    @checked
    def review(self, n: Count = 20, out: PathName | None = None) -> pd.DataFrame:
        """n answers to look at again, as a sheet: disputes and broken groups, then those that a model finds odd.

        Whatever is taught for one of them next settles it, so that it does not come back.
        """
        from b2m_torch.labelling.learning import reviewing

        self._check_path(out, handing_out.check_sheet_path)
        snapshot = self._snapshot()
        items, table = reviewing.doubtful(snapshot, n)
        with transaction(self.folder, write=True) as store:
            states.put_in_review(store, items)
            if out is not None:
                handing_out.check_sheet_path(store, Path(out))  # again, as time has passed
                form = handing_out.Form(snapshot.scheme, snapshot.features.layout.image_column)
                handing_out.write_sheet(table, form, Path(out))
        return table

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
        _written(table.assign(source="model"), out)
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

    def _hand_out(self, out: PathName | None, *, overlap: float | None, **wanted: Any) -> pd.DataFrame:
        from b2m_torch.labelling.learning import picking

        path = None if out is None else Path(out)
        self._check_path(path, partial(handing_out.check_sheet_path, suffixes=handing_out.BATCH_SUFFIXES))
        snapshot, attempt = None, 0
        while True:  # the slow part holds no lock, so another command may take the same items or change the tags first
            snapshot, attempt = self._snapshot(snapshot), attempt + 1
            share = snapshot.settings.get("overlap", 0) if overlap is None else overlap
            batch = picking.next_batch(snapshot, picking.Request(overlap=share, **wanted))
            record = snapshot.features.encoder and snapshot.features.encoder.full_record()
            with transaction(self.folder, write=True) as store:
                touched = store.states().keys() - snapshot.answers.states.keys()
                touched |= {handout.item for handout in set(store.out()) - set(snapshot.handouts)}
                known = {answer.number for answer in snapshot.answers.all}
                touched |= {answer.item for answer in store.answers() if answer.number not in known}
                is_free = ~np.isin(batch.rows, list(touched))
                # Beside a busy page, a whole batch may never stay free for long enough.
                is_enough = is_free.all() or (is_free.any() and attempt >= MOST_ATTEMPTS)
                if is_enough and store.tags().stored == snapshot.tag_set.stored:
                    if record != snapshot.settings["encoder"]:  # earlier releases recorded less of it
                        store.change_settings(encoder=record)
                    return handing_out.hand_out(store, batch[is_free], path)

    def _asker(self, teacher: Any) -> "Asker":
        from b2m_torch.labelling.learning.asking import Asker

        return Asker(self._snapshot(), teacher)

    def _noted(self, asked: "Asked") -> "Asked":
        backups.back_up(self.folder)
        if +asked.gaps or asked.extra_items or asked.stopped:
            note(str(asked))
        return asked

    @contextmanager
    def _editing_tags(self) -> Iterator[TagEditor]:
        with self._changing() as store:
            yield TagEditor(store)

    @contextmanager
    def _changing(self) -> Iterator[Store]:
        """For a change that is worth a backup."""
        with transaction(self.folder, write=True) as store:
            yield store
        backups.back_up(self.folder)

    def _check_path(self, out: PathName | None, check: Callable[[Store, Path], None]) -> None:
        if out is not None:
            with transaction(self.folder) as store:
                check(store, Path(out))

    def _snapshot(self, earlier: "Snapshot | None" = None) -> "Snapshot":
        from b2m_torch.labelling.learning.snapshot import Snapshot  # imports torch, which teach and status do without

        return Snapshot.of(self.folder, self._device, earlier)


def _positions(store: Store, ids: str | Iterable[object]) -> list[int]:
    known, wanted = (
        {item_id: item for item, item_id in enumerate(store.ids())},
        [ids] if isinstance(ids, str) else list(map(str, ids)),
    )
    if unknown := [item_id for item_id in wanted if item_id not in known]:
        raise InputError(f"No item has the id {listed(unknown)}.")
    return [known[item_id] for item_id in wanted]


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


def _written(table: pd.DataFrame, out: PathName | None) -> pd.DataFrame:
    if out is not None:
        write_table(table, Path(out))
    return table
