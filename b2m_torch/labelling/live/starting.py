"""The steps before there is a project. They run in a worker, as they import torch."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from b2m_torch._utils.progress import report
from b2m_torch.data.scheme import Scheme
from b2m_torch.data.texts import readable
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import SHORT_NAMES
from b2m_torch.io.files import ReadOptions
from b2m_torch.io.tag_lists import read_tag_list, scheme_of
from b2m_torch.items.choosing import choose_layout
from b2m_torch.items.label_columns import choose_answers
from b2m_torch.items.labelled import Request
from b2m_torch.items.layout import Columns
from b2m_torch.items.sources import read_source
from b2m_torch.labelling import adding
from b2m_torch.labelling.learning.item_features import ItemFeatures
from b2m_torch.labelling.store import backups
from b2m_torch.labelling.store.database import FILE_NAME
from b2m_torch.labelling.store.queries import Store

N_ROWS = 5
LONGEST = 200  # characters of a cell


class Starter:
    def preview(self, source: Path, encoding: str | None, header: bool | None) -> dict[str, Any]:
        """The first rows, the role that each column would get, and the tags that the table uses already."""
        table = read_source(source, ReadOptions(encoding, header))
        roles, tags, optional = dict.fromkeys(table.names, "shown"), [], []
        with suppress(InputError):  # the person chooses, and hears of it if that does not help
            answered = choose_answers(table, None)
            tags, layout = answered.tags(table), choose_layout(table, Columns(), answered)
            if not layout.text_columns:
                layout = choose_layout(table, Columns(), answered, SHORT_NAMES["images"])
            chosen, optional = layout.chosen, layout.optional_columns
            roles |= dict.fromkeys(chosen.features, "feature") | dict.fromkeys(chosen.texts, "text")
            named = {"image": chosen.image, "id": chosen.id, "answers": answered.tag_column}
            roles |= {name: role for role, name in named.items() if name}
        columns = [
            {"name": name, "role": role, "cells": [readable(cell)[:LONGEST] for cell in table.text(name).iloc[:N_ROWS]]}
            for name, role in roles.items()
        ]
        return {"rows": len(table.cells), "columns": columns, "tags": tags, "optional": optional}

    def tag_list(self, file: Path, encoding: str | None) -> Scheme:
        return scheme_of(read_tag_list(file, encoding))

    def create(self, folder: Path, source: Any, roles: dict[str, str], options: dict[str, Any]) -> None:
        """With `roles` for the columns, nothing is guessed. Those that `preview` found optional stay so."""
        if (folder / FILE_NAME).exists():
            raise InputError("There is a project here already. Reload the page to see it.")
        optional = options.pop("optional", ())
        device = options.pop("device")
        report("Reading the items")

        def having(role: str) -> list[str]:
            return [name for name, own in roles.items() if own == role]

        for role, option in {"id": "id", "image": "image", "answers": "label", "guesses": "guess"}.items():
            if len(names := having(role)) > 1:
                raise InputError(f"Only one column can be the {role}, but {names[0]!r} and {names[1]!r} both are.")
            options[f"{option}_column"] = next(iter(names), "" if roles else None)
        if roles and not having("text") + having("image") + having("feature"):
            raise InputError("Choose a column for the model to learn from: a text, an image or a feature.")
        options |= {"text_column": having("text"), "feature_columns": having("feature")}
        used = having("text") + having("image") + having("feature")
        mains = having("text") + having("image")
        if mains and set(mains) <= set(optional):  # the person has turned down the main one
            optional = [name for name in optional if name != mains[0]]

        def finish(store: Store) -> None:
            """The texts are encoded before the project appears, so that a stop leaves none with that encoder."""
            if mains:
                store.change_settings(optional_columns=[name for name in used if name in optional])
            ItemFeatures(store, device).prepare()

        adding.create(folder, source, Request(ignore_columns=having("ignored"), **options), device, finish=finish)
        backups.back_up(folder)
