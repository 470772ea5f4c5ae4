"""A sandbox's whole state as one List: a record of its settings, then every object and memo. It is a SOURCE."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, to_builtins

from moorage.manifests.writing import as_list, write_private
from moorage.model.assumptions import Assumptions
from moorage.model.decoding import memo, memo_key
from moorage.model.errors import InputError, Problem
from moorage.model.objects import Object
from moorage.model.snapshots import stored_record
from moorage.sandbox.core import Sandbox

STATE = memo_key("SandboxState", "", "state")
FORMAT_VERSION = 1


class Record(Struct, frozen=True, kw_only=True, rename="camel"):
    format_version: int = FORMAT_VERSION
    kubernetes_version: str
    gates: dict[str, bool]
    assumptions: Assumptions
    now: Annotated[float, Meta(ge=0, le=1e11)]


def save(sandbox: Sandbox, path: Path) -> None:
    sandbox.publish_events()
    world, store = sandbox.engine.world, sandbox.store
    features = world.features
    record = Record(
        kubernetes_version=features.version, gates=features.chosen, assumptions=world.assumptions, now=world.now
    )
    objects = [memo(STATE, **to_builtins(record)), *(obj for kind in store.kinds() for obj in store.all(kind))]
    write_private(path, as_list(objects))


def check_destination(path: Path) -> None:
    """Saving comes last, so find out now whether it would fail, or destroy something else."""
    if not path.parent.is_dir():
        raise InputError(Problem(problem="its folder does not exist", fix="create the folder", file=str(path)))
    if path.exists():
        try:
            with path.open("rb") as file:
                opening = file.read(200) if path.is_file() else b"?"
        except OSError:
            opening = b"?"
        if opening and b'"SandboxState"' not in opening:
            problem = "it exists, and is not a saved sandbox"
            raise InputError(Problem(problem=problem, fix="save to another file", file=str(path)))


def record_in(objects: Sequence[Object]) -> Record | None:
    found = (stored_record(obj, Record, FORMAT_VERSION, "saved sandbox") for obj in objects if obj.key == STATE)
    return next(found, None)
