"""Save a real cluster as a standard List, without its secrets."""

import os
from collections import Counter
from pathlib import Path
from typing import BinaryIO

from moorage.answers.result import SCHEMA_VERSION, Result
from moorage.answers.sources import without_collector
from moorage.client.snapshot import read_cluster
from moorage.engine.loading import choose_features
from moorage.manifests.writing import as_list, write_private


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
    if isinstance(to, str | os.PathLike):
        path, result.file = Path(to), os.fspath(to)
        write_private(path.resolve() if path.is_file() else path, as_list(objects))  # a link to a file stays a link
    else:
        to.writelines(as_list(objects))
    return result
