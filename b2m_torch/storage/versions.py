"""The stored formats. Each is a chain of migrations, whose first step takes version 1 to version 2.

To change a format, add a step to its chain and a file of the old version to tests/stored.
"""

from collections.abc import Callable
from os import PathLike
from typing import Any

from b2m_torch.errors import InputError
from b2m_torch.storage.project_migrations import project_2, project_3, project_4
from b2m_torch.storage.tagger_migrations import tagger_2, tagger_3


def _model(content: dict[str, Any]) -> None:
    """A model's state has a version of its own."""
    from b2m_torch.storage.model_states import upgrade_state  # imports torch, which a project's teach does without

    upgrade_state(content["state"])


# A step changes its argument in place: a file's content, or for a project its SQLite connection.
MIGRATIONS: dict[str, list[Callable[[Any], None]]] = {
    "model": [_model, _model, _model],
    "learner": [lambda content: content.update(groups=[])],
    "tagger": [tagger_2, tagger_3],
    "run": [],
    "project": [project_2, project_3, project_4],
    "links": [],
    "network": [lambda content: content["network"].update(reads_all=False)],
    "cache": [],  # needs none: what a cache holds is keyed by the code that made it
}


def current_version(kind: str) -> int:
    return 1 + len(MIGRATIONS[kind])


def migrate(path: str | PathLike[str], kind: str, version: object, content: Any) -> None:
    """Bring what was read from `path` to the current version."""
    if not isinstance(version, int) or not 1 <= version <= current_version(kind):
        raise InputError(
            f"{path} has format version {version}, and this release reads up to version {current_version(kind)}. "
            "Upgrade b2m_torch."
        )
    for step in MIGRATIONS[kind][version - 1 :]:
        step(content)
