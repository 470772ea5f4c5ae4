"""One write on its way through admission."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from moorage.model.errors import Doubt, Refusal
from moorage.model.kinds import forbidden
from moorage.model.objects import Object, RawObject
from moorage.store import World


class Request(Struct, gc=False):
    world: World
    obj: Object  # as it came
    # As it is by now. A plugin may set its keys and those of its spec and metadata; all below them is shared.
    raw: RawObject
    old: Object | None = None
    user: str = ""
    subresource: str = ""
    warnings: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    altered: bool = False  # in a way that may have made a valid object invalid
    mutating: bool = True  # the phase that it is in
    deleting: bool = False
    repeatable: bool = True  # a pod that differs only in its name and uid would have come out the same
    deferred: tuple["Plugin", ...] = ()  # checks that read the name or uid, which such a pod must pass too

    @property
    def operation(self) -> str:
        return "DELETE" if self.deleting else "CREATE" if self.old is None else "UPDATE"

    @property
    def name(self) -> str:
        """A generated name is known only once the mutating plugins have run."""
        if self.mutating and self.old is None and (prefix := self.obj.raw["metadata"].get("generateName")):
            generated = self.obj.name[:-5] == prefix[:58]
            return prefix if generated else self.obj.name
        return self.obj.name

    def forbidden(self, why: str, by: tuple[str, ...] = ()) -> Refusal:
        return forbidden(self.obj.kind, self.name, why, by)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings += (warning,)

    def doubt(self, doubt: Doubt) -> None:
        if doubt not in self.doubts:
            self.doubts += (doubt,)

    def annotate(self, key: str, value: str) -> None:
        metadata = self.raw["metadata"]
        metadata["annotations"] = {**(metadata.get("annotations") or {}), key: value}


class Admitted(Struct, gc=False):
    obj: Object
    warnings: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()


Plugin: TypeAlias = Callable[[Request], None]


def private(raw: RawObject) -> RawObject:
    """A copy that is just deep enough to be a request's."""
    return raw | {part: dict(raw[part]) for part in ("metadata", "spec") if isinstance(raw.get(part), dict)}
