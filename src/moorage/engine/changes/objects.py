"""Delete and scale, as kubectl does them."""

from contextlib import suppress
from typing import Self

from moorage.engine.changes.finding import find_object
from moorage.engine.changes.playing import Change
from moorage.engine.loop import Engine
from moorage.model import effects
from moorage.model.decoding import revised
from moorage.model.errors import InputError, Problem, Refusal
from moorage.model.kinds import SCALABLE


class Delete(Change, frozen=True):
    target: str

    def __str__(self) -> str:
        return f"--delete {self.target}"

    def begin(self, engine: Engine) -> None:
        engine.apply(effects.Delete(find_object(self, engine.store, self.target), str(self)))


class Scale(Change, frozen=True):
    target: str
    replicas: int

    @classmethod
    def parse(cls, text: str) -> Self:
        target, _, count = text.rpartition("=")
        if not (target and count.isascii() and count.isdigit() and len(count) < 10):
            problem, fix = f'"{text}" gives no number of replicas', "write KIND/NAME=N, as in deploy/web=5"
            raise InputError(Problem(subject="--scale", problem=problem, fix=fix))
        return cls(target, int(count))

    def __str__(self) -> str:
        return f"--scale {self.target}={self.replicas}"

    def begin(self, engine: Engine) -> None:
        obj = find_object(self, engine.store, self.target)
        if obj.kind not in SCALABLE:
            raise self.refuse(f"a {obj.kind} cannot be scaled here", f"name a {', '.join(SCALABLE)}")
        scaled = revised(obj, obj.raw | {"spec": obj.spec | {"replicas": self.replicas}})
        with suppress(Refusal):  # the journal has it
            engine.update(scaled, cause=f"scaled to {self.replicas}")
