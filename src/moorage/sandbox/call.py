"""One request about a resource, with all that its handler needs."""

from msgspec import Struct

from moorage.admission import Admitted
from moorage.engine import Engine
from moorage.model.errors import FieldError
from moorage.model.kinds import invalid
from moorage.model.objects import Object
from moorage.sandbox.catalog import Resource, Target
from moorage.sandbox.core import Sandbox
from moorage.sandbox.wire import Request


class Call(Struct):
    sandbox: Sandbox
    target: Target
    request: Request
    warnings: list[str]

    @property
    def engine(self) -> Engine:
        return self.sandbox.engine

    @property
    def resource(self) -> Resource:
        return self.target.resource

    @property
    def dry_run(self) -> bool:
        return self.option("dryRun", "All") == "All"

    def option(self, name: str, *choices: str) -> str:
        value = self.request.query.get(name, "")
        if value and value not in choices:
            supported = ", ".join(f'"{choice}"' for choice in choices)
            cause = FieldError(name, f'Unsupported value: "{value}": supported values: {supported}')
            raise invalid("Options.meta.k8s.io", "", [cause])
        return value

    def stored(self) -> Object:
        return self.target.stored(self.sandbox.store)

    def heed(self, admitted: Admitted) -> Object:
        self.warnings += admitted.warnings
        self.warnings += [f"moorage cannot tell: {doubt.subject}: {doubt.message}" for doubt in admitted.doubts]
        return admitted.obj
