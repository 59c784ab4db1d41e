"""The keys in people's links. They are kept beside the project, so that a link outlasts a restart."""

import json
import secrets
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from b2m_torch.errors import InputError
from b2m_torch.labelling.live import as_seen
from b2m_torch.storage.atomic import replacing
from b2m_torch.storage.versions import current_version, migrate

FILE_NAME = "links.json"


class Person(NamedTuple):
    name: str
    is_owner: bool = False


class Links:
    """The file is read for every request and changed under a lock, since another `b2m open` may share it."""

    def __init__(self, folder: Path, owner: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path, self._owner, self._turn = folder / FILE_NAME, _checked(owner), FileLock(folder / ".links.lock")
        with self._turn:
            if not self._path.exists():
                self._save(secrets.token_urlsafe(24), {})
        self._read()

    @property
    def owners_key(self) -> str:
        return self._read()[0]

    @property
    def people(self) -> dict[str, str]:
        """Their keys by their names."""
        return self._read()[1]

    def person(self, key: str) -> Person | None:
        try:
            owners_key, people = self._read()
        except InputError:
            return None
        known = [(owners_key, Person(self._owner, True)), *((own, Person(name)) for name, own in people.items())]
        return next((person for own, person in known if own and is_same_key(own, key)), None)

    def add(self, name: str) -> None:
        with self._turn:
            if (name := _checked(name)).casefold() in map(str.casefold, [self._owner, *self.people]):
                raise InputError(f"{name!r} has a link already.")
            self._save(self.owners_key, self.people | {name: secrets.token_urlsafe(24)})

    def revoke(self, name: str, seen: str) -> None:
        """`seen` is the key that is to stop working."""
        with self._turn:
            as_seen.require(seen, self.people.get(name), "That link has been revoked already")
            self._save(self.owners_key, {other: key for other, key in self.people.items() if other != name})

    def _read(self) -> tuple[str, dict[str, str]]:
        try:
            content = json.loads(self._path.read_bytes())
            migrate(self._path, "links", content["version"], content)
            return content["owner"], dict(content["people"])
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, FileNotFoundError):
            raise InputError(f"{self._path} is damaged. Delete it, and everyone needs a new link.") from None

    def _save(self, owners_key: str, people: dict[str, str]) -> None:
        with replacing(self._path) as draft:
            draft.touch(0o600)
            content = {"version": current_version("links"), "owner": owners_key, "people": people}
            draft.write_text(json.dumps(content, indent=1), encoding="utf-8")


def is_same_key(key: str, other: str) -> bool:
    """In a time that says nothing of how much was right."""
    return secrets.compare_digest(key.encode(errors="replace"), other.encode(errors="replace"))


def _checked(name: str) -> str:
    if not (name := " ".join(name.split())):
        raise InputError("A person needs a name.")
    return name
