"""Objects to files."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import json

from moorage.model.errors import InputError, Problem
from moorage.model.objects import Object


def as_list(objects: Iterable[Object]) -> Iterator[bytes]:
    """A standard List with one item on each line, piece by piece."""
    yield b'{"apiVersion":"v1","kind":"List","items":['
    for index, obj in enumerate(objects):
        yield b",\n" if index else b"\n"
        yield obj.source if type(obj.source) is bytes and not obj.edits else json.encode(obj.copy())
    yield b"\n]}\n"


def write_private(path: Path, pieces: Iterable[bytes]) -> None:
    """Only its owner can read the file, and it appears whole or not at all."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
            path.write_bytes(b"".join(pieces))
            return
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".moorage-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.writelines(pieces)
            draft.replace(path)
    except OSError as error:
        problem = f"it cannot be written: {error.strerror}"
        raise InputError(Problem(problem=problem, fix="choose a file in a folder of yours", file=str(path))) from None
