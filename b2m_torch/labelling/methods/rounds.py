"""The methods of a `LabellingProject` that hand items out, and take people's answers."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch._utils.options import Count, Flag, Probability, checked
from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.tag_lists import one_line
from b2m_torch.labelling.methods.base import PathName, Precision, ProjectBase, written
from b2m_torch.labelling.sheets import check_sheets, exporting, handing_out, teaching
from b2m_torch.labelling.sheets.reading import read_sheet
from b2m_torch.labelling.sheets.teaching_result import TeachingResult
from b2m_torch.labelling.status import Ledger, status
from b2m_torch.labelling.store import networks, states
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.queries import POSTPONED, Store

MOST_ATTEMPTS = 8


class Labelling(ProjectBase):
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

    def teach(
        self,
        *sheets: Any,
        by: str | None = None,
        label_column: str | None = None,
        encoding: str | None = None,
        override: bool = False,
    ) -> TeachingResult:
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

    def release(self, *batches: int) -> int:
        """Let the unanswered items of these batches, or of all, be handed out again. Gives their number."""
        with transaction(self.folder, write=True) as store:
            return states.release(store, batches)

    def postpone(self, ids: str | Iterable[object]) -> None:
        """Unanswered items are handed out again only when no other is left, or after `release` of all batches."""
        with transaction(self.folder, write=True) as store:
            states.postpone(store, items := _positions(store, ids))
            if others := [item for item in items if store.state(item) != POSTPONED]:
                note(f"Not postponed: {listed(store.items(others).index.tolist())}. {states.WHY_NOT_POSTPONED}")

    def remove_items(self, ids: str | Iterable[object], *, restore: bool = False) -> None:
        """Junk is no longer handed out, learned from or tagged. Its answers stay in the history."""
        with self._changing() as store:
            states.remove(store, items := _positions(store, ids), restore=restore)
            if not restore and (n := len(set(items) & set(store.column("SELECT item FROM draws WHERE drawn")))):
                note(f"{n:,} of these were drawn for the audit. They still count there, or it would flatter the model.")

    def status(self) -> dict[str, Any]:
        """Counts, agreement and quality, as plain values. It fits a model once there is an audit, or 20 answers."""
        with transaction(self.folder) as store:
            ledger = Ledger.of(store)
        figures = status(ledger) | {"audit": None}
        if figures["pool"] and (ledger.audit.n_answered or figures["quality"]):
            from b2m_torch.labelling.claims.measuring import measured_status

            figures = measured_status(self._snapshot())
        return figures | {"tuned": networks.in_use(self.folder) is not None}

    def history(self, out: PathName | None = None) -> pd.DataFrame:
        """Every answer that was ever taken, oldest first: item_id, labels, time, file, and whether it is current."""
        self._check_path(out, handing_out.check_output_path)
        with transaction(self.folder) as store:
            table = exporting.history(store)
        return written(table, out)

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


def _positions(store: Store, ids: str | Iterable[object]) -> list[int]:
    known, wanted = (
        {item_id: item for item, item_id in enumerate(store.ids())},
        [ids] if isinstance(ids, str) else list(map(str, ids)),
    )
    if unknown := [item_id for item_id in wanted if item_id not in known]:
        raise InputError(f"No item has the id {listed(unknown)}.")
    return [known[item_id] for item_id in wanted]
