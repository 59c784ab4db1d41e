"""For scripts/run: exits with 0 if any argument is a project, a tagger or a study that has an encoder."""

import pickletools
import re
import sqlite3
import sys
import zipfile
from contextlib import closing
from itertools import pairwise
from pathlib import Path


def has_encoder(path: Path) -> bool:
    try:
        if (file := path / "project.sqlite").is_file():
            with closing(sqlite3.connect(file)) as connection:
                return dict(connection.execute("SELECT * FROM settings")).get("encoder", "null") != "null"
        if path.suffix == ".toml":
            return bool(re.search(r"^[^#\n]*\bencoder\s*=", path.read_text(encoding="utf-8"), re.MULTILINE))
        if path.suffix == ".pt":
            with zipfile.ZipFile(path) as archive:
                pickled = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("/data.pkl"))
            steps = ((code.name, value) for code, value, _ in pickletools.genops(pickled) if "PUT" not in code.name)
            return any(key == "encoder" and code == "EMPTY_DICT" for (_, key), (code, _) in pairwise(steps))
    except Exception:
        pass  # the command itself will say what is wrong
    return False


if __name__ == "__main__":
    sys.exit(not any(has_encoder(Path(argument)) for argument in sys.argv[1:]))
