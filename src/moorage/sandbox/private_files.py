"""Files that only their owner can read, and that appear whole or not at all."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from moorage.model.errors import InputError, Problem


def write_private(path: Path, pieces: Iterable[bytes]) -> None:
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".moorage-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.writelines(pieces)
            draft.replace(path)
    except OSError as error:
        problem = f"it cannot be written: {error.strerror}"
        raise InputError(Problem(problem=problem, fix="choose a file in a folder of yours", file=str(path))) from None
