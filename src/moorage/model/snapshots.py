"""The record that a snapshot, or a live look at a cluster, carries among its objects."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct, ValidationError, convert, to_builtins

from moorage.model.decoding import memo, memo_key
from moorage.model.errors import Doubt, InputError, Problem
from moorage.model.objects import Object

T = TypeVar("T")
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
    return None if obj is None else stored_record(obj, Record, FORMAT_VERSION, "snapshot")


def stored_record(obj: Object, form: type[T], version: int, what: str) -> T:
    """The memo that leads a file which moorage wrote, if it is whole and of this format."""
    try:
        if (found := obj.spec.get("formatVersion", version)) == version:
            return convert(obj.spec, form)
        problem = f"the {what} has format {found}, and this moorage reads format {version}"
        fix = "make it again, or use the moorage that made it"
    except ValidationError as error:
        problem, fix = f"the {what} is damaged: {error}", "make it again"
    raise InputError(Problem(problem=problem, fix=fix, file=obj.origin.file if obj.origin else ""))
