"""The steps before there is a project. They run in a worker, as they import torch."""

from pathlib import Path
from typing import Any

from b2m_torch._utils.progress import report
from b2m_torch.errors import InputError
from b2m_torch.io import collection
from b2m_torch.io.files import settling
from b2m_torch.io.tag_lists import read_tag_list
from b2m_torch.labelling.project import LabellingProject

N_ROWS = 5
LONGEST = 200  # characters of a cell


class Starter:
    def preview(self, source: Path, encoding: str | None, header: bool | None) -> dict[str, Any]:
        """The first rows, the role that each column would get, and the tags that the table uses already."""
        with settling(encoding, header):
            table, vectors = collection.read_source(source)
        roles, tags = dict.fromkeys(table.names, "shown"), []
        try:
            labels = collection.choose_label_column(table, None)
            tags = collection.tags_in(table, labels)
            layout = collection.choose_layout(table, vectors, tags, collection.Columns(labels=labels))
        except InputError:  # the person chooses, and hears of it if that does not help
            pass
        else:
            source_of = dict(zip(layout["columns"], layout["source_columns"], strict=True))
            roles |= {column["name"]: "feature" for column in layout["feature_columns"] or ()}
            roles |= {source_of[name]: "text" for name in layout["text_columns"]}
            named = {"image": source_of.get(layout["image_column"]), "id": layout["id_column"], "answers": labels}
            roles |= {name: role for role, name in named.items() if name}
        columns = [
            {"name": name, "role": role, "cells": [cell[:LONGEST] for cell in table.text(name).iloc[:N_ROWS]]}
            for name, role in roles.items()
        ]
        return {"rows": len(table.cells), "columns": columns, "tags": tags}

    def tag_list(self, file: Path, encoding: str | None) -> dict[str, str]:
        with settling(encoding):
            return read_tag_list(file)

    def create(self, folder: Path, source: Any, roles: dict[str, str], options: dict[str, Any]) -> None:
        """With `roles` for the columns, nothing is guessed."""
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
        LabellingProject.create(folder, source, ignore_columns=having("ignored"), **options)
