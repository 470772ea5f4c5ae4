"""The record that a snapshot, or a live look at a cluster, carries among its objects."""

from collections.abc import Iterable

from msgspec import Struct, ValidationError, convert, to_builtins

from moorage.model.decoding import memo, memo_key
from moorage.model.errors import Doubt, InputError, Problem
from moorage.model.objects import Object

SNAPSHOT = memo_key("Snapshot", "", "snapshot")
FORMAT_VERSION = 1


class Record(Struct, frozen=True, kw_only=True, rename="camel"):
    format_version: int = FORMAT_VERSION
    server_version: str = ""
    taken_at: str = ""
    gates: dict[str, bool] | None = None  # those that bear on placement and are not at their default; None if unknown
    salt: str = ""  # "" if nothing is redacted
    unreadable: dict[str, str] = {}  # kinds, each with the reason
    has_accounts: bool = False  # the names of all ServiceAccounts
    blind_policies: tuple[str, ...] = ()  # admission policies that read a field which is redacted

    def as_object(self) -> Object:
        return memo(SNAPSHOT, **to_builtins(self))

    def doubts(self) -> Iterable[Doubt]:
        for kind, reason in self.unreadable.items():
            yield Doubt(
                f"every {kind}", f"they could not be read ({reason}), so the answer takes it that there are none"
            )
        for policy in self.blind_policies:
            yield Doubt(policy, "it reads values that the snapshot holds only as digests, so it may judge otherwise")


def record_of(obj: Object | None) -> Record | None:
    """The typed form of `store.get(SNAPSHOT)`."""
    if obj is None:
        return None
    file = obj.origin.file if obj.origin else ""
    if (version := obj.spec.get("formatVersion", FORMAT_VERSION)) != FORMAT_VERSION:
        problem = f"the snapshot has format {version}, and this moorage reads format {FORMAT_VERSION}"
        raise InputError(Problem(problem=problem, fix="take it again, or use the moorage that took it", file=file))
    try:
        return convert(obj.spec, Record)
    except ValidationError as error:
        problem = f"the snapshot's record is damaged: {error}"
        raise InputError(Problem(problem=problem, fix="take the snapshot again", file=file)) from None
