"""Save a real cluster as a standard List, without its secrets."""

import os
from collections import Counter
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO

from moorage.answers.result import SCHEMA_VERSION, Result
from moorage.answers.sources import without_collector
from moorage.client.snapshot import as_list, read_cluster
from moorage.engine.loading import choose_features
from moorage.model.errors import InputError, Problem


class Snapshot(Result, kw_only=True):
    objects: dict[str, int]  # how many of each kind
    file: str = ""


def snapshot(
    to: str | os.PathLike[str] | BinaryIO,
    kubeconfig: str | os.PathLike[str] | None = None,
    context: str | None = None,
) -> Snapshot:
    """Only reads the cluster. A file is replaced once the snapshot is whole, and only its owner may read it."""
    with without_collector():
        objects = read_cluster(kubeconfig, context, redacted=True)
    features, _, doubts = choose_features(objects, None, None)
    counts = dict(Counter(obj.kind for obj in objects[1:]))
    result = Snapshot(
        schema_version=SCHEMA_VERSION, kubernetes_version=features.version, findings=[], doubts=doubts, objects=counts
    )
    if not isinstance(to, str | os.PathLike):
        to.writelines(as_list(objects))
        return result
    path, result.file = Path(to), os.fspath(to)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
            path.write_bytes(b"".join(as_list(objects)))
            return result
        path = path.resolve()
        with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
            try:
                draft.writelines(as_list(objects))
                draft.close()
                Path(draft.name).replace(path)
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            Problem(problem=error.strerror or str(error), fix="check the path", file=result.file)
        ) from None
    return result
