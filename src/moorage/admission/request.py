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
    mutating: bool = True
    repeatable: bool = True  # a pod that differs only in its name and uid would have come out the same
    deferred: tuple["Plugin", ...] = ()  # checks that read the name or uid, which such a pod must pass too

    @property
    def name(self) -> str:
        """A generated name is known only once the mutating plugins have run."""
        if self.mutating and self.old is None and (prefix := self.obj.raw["metadata"].get("generateName")):
            generated = self.obj.name[:-5] == prefix[:58]
            return prefix if generated else self.obj.name
        return self.obj.name

    def forbidden(self, why: str, by: tuple[str, ...] = ()) -> Refusal:
        return forbidden(self.obj.kind, self.name, why, by)

    def annotate(self, key: str, value: str) -> None:
        metadata = self.raw["metadata"]
        metadata["annotations"] = {**(metadata.get("annotations") or {}), key: value}


Plugin: TypeAlias = Callable[[Request], None]
