"""From sources to objects. Every fault of every file is reported in one go."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from msgspec import Raw, json

from moorage.manifests.checking import MISREADINGS, Checker, invalidities
from moorage.manifests.files import File, Item
from moorage.manifests.limits import Unreadable
from moorage.model.decoding import Undecodable, parse
from moorage.model.errors import InputError, Origin, Problem
from moorage.model.kinds import CONFIGURATION
from moorage.model.objects import Key, Object
from moorage.model.pod import Pod
from moorage.model.versions import Features

Progress: TypeAlias = Callable[[str, int, int], None]  # what is being done, how much of it is, and the whole

_SUFFIXES = (".yaml", ".yml", ".json")
_TOOLING = ("kustomize.config.k8s.io/", "skaffold/", "kpt.dev/", "backstage.io/")
_MOST_PROBLEMS = 200
_DUMP_AGAIN = "give the whole object, as kubectl get -o json prints it"


def read(sources: Any, progress: Progress | None = None, namespace: str = "") -> list[Object]:
    """Files, folders, "-", manifests as dicts or parsed objects. `namespace` is for objects that name none."""
    reader = _Reader(progress, namespace)
    for source in flattened(sources):
        reader.add(source)
    return reader.finish()


def flattened(sources: Any) -> Iterator[Any]:
    if isinstance(sources, Iterable) and not isinstance(sources, str | bytes | Mapping):
        for source in sources:
            yield from flattened(source)
    else:
        yield sources


def documents(data: bytes) -> list[Any]:
    """The plain values of YAML or JSON text."""
    try:
        return [value for value, _ in File("", data).values() if value is not None]
    except RecursionError:
        raise InputError(Problem(problem=Unreadable.too_deep().problem)) from None
    except Unreadable as error:
        raise InputError(Problem(problem=error.problem, line=error.line, fix=error.fix)) from None


class _Reader:
    def __init__(self, progress: Progress | None, namespace: str) -> None:
        self._progress, self._namespace = progress, namespace or "default"
        self._objects: dict[Key | int, Object] = {}
        self._checker = Checker()
        self._problems = self._checker.problems

    def add(self, source: Any) -> None:
        if isinstance(source, Object):
            self._keep(source)
        elif isinstance(source, Mapping):
            try:
                data = json.encode(source)
            except (TypeError, ValueError, RecursionError) as error:
                self._problems.append(Problem(problem=f"a manifest is not JSON data: {error}"))
            else:
                self._add_file("", data)
        elif not isinstance(source, str | os.PathLike):
            problem = f"a source of type {type(source).__name__} cannot be read"
            self._problems.append(Problem(problem=problem, fix="give paths, or manifests as dicts"))
        elif source == "-":
            self._add_file("<stdin>", sys.stdin.buffer.read())
        elif (path := Path(source)).is_dir():
            self._add_folder(path)
        else:
            self._add_path(path, False)

    def _add_folder(self, folder: Path) -> None:
        for parent, folders, names in os.walk(folder):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            if "Chart.yaml" in names and "templates" in folders:
                fix = f"render it: helm template {parent} | moorage plan -"
                self._problems.append(Problem(problem="this is a helm chart", fix=fix, file=parent))
            elif {"kustomization.yaml", "kustomization.yml", "Kustomization"}.intersection(names):
                fix = f"render it: kubectl kustomize {parent} | moorage plan -"
                self._problems.append(Problem(problem="this is a kustomization", fix=fix, file=parent))
            else:
                for name in sorted(names):
                    if not name.startswith(".") and (name.lower().endswith(_SUFFIXES) or "." not in name):
                        self._add_path(Path(parent, name), True)
                continue
            folders.clear()

    def _add_path(self, path: Path, among_others: bool) -> None:
        try:
            data = b"" if among_others and not path.is_file() else path.read_bytes()
        except OSError as error:
            self._problems.append(Problem(problem=error.strerror or str(error), fix="check the path", file=str(path)))
            return
        # A folder also holds values files, licences and the like.
        plain = data.replace(b"\0", b"") if data[:2] in (b"\xff\xfe", b"\xfe\xff") else data
        if not among_others or (b"apiVersion" in plain and b"kind" in plain):
            self._add_file(str(path), data, among_others and not path.suffix)

    def _add_file(self, name: str, data: bytes, unsure: bool = False) -> None:
        try:
            file = File(name, data)
            items = file.items(self._progress and partial(_report, self._progress, name, len(data)))
        except Unreadable as error:
            if not unsure:
                self._problems.append(Problem(problem=error.problem, fix=error.fix, file=name, line=error.line))
            return
        self._add_items(items, file if name else None)

    def _add_items(self, items: list[Item], file: File | None) -> None:
        take, namespace, progress = self._take, self._namespace, self._progress
        for index, (data, api_version, kind) in enumerate(items):
            origin = Origin(file, index) if file else None
            if progress and file and index & 4095 == 4095:
                progress(f"reading {file.name}", index, len(items))
            try:
                take(parse(data, origin, api_version, kind, namespace), data)
            except (*Undecodable, *MISREADINGS) as error:
                self._checker.explain(bytes(data), origin, api_version, kind, error)
            if len(self._problems) > _MOST_PROBLEMS:
                return

    def _take(self, obj: Object, data: bytes | Raw) -> None:
        if obj.kind == "List.":
            if isinstance(obj.raw.get("items"), list):
                self._add_file("", bytes(data))
            else:
                self._problems.append(Problem.about(obj, "a List needs items", "give a list", "items"))
        elif obj.uid and obj.created:
            if not obj.name:
                self._problems.append(Problem.about(obj, "it has no name", _DUMP_AGAIN, "metadata.name"))
            elif type(obj) is Pod and not obj.shape.spec.get("containers"):
                self._problems.append(Problem.about(obj, "it has no containers", _DUMP_AGAIN, "spec"))
            else:
                self._keep(obj)
        elif not obj.api_version.startswith(_TOOLING) and (fitting := self._checker.checked(obj)):
            self._keep(fitting)

    def _keep(self, obj: Object) -> None:
        first = self._objects.setdefault(obj.key if obj.name or obj.kind == CONFIGURATION else len(self._objects), obj)
        if first is obj or first.raw == obj.raw:
            return
        if first.uid and first.uid == obj.uid:  # two dumps of one cluster
            self._objects[obj.key] = max(first, obj, key=_resource_version)
        elif "." not in obj.kind:
            where = f" at {first.origin.place()}" if first.origin else ""
            fix = "keep one of the two, or put the newer one behind -f to play it as an update"
            self._problems.append(Problem.about(obj, f"it is also given{where}, with other content", fix))

    def finish(self) -> list[Object]:
        objects = list(self._objects.values())
        if self._problems:
            written = [obj for obj in objects if not (obj.uid and obj.created)]
            problems = self._problems + invalidities(written, Features().with_every_gate())
            raise InputError(sorted(problems, key=lambda one: (one.file, one.line or 0))[:_MOST_PROBLEMS])
        return objects


def _report(progress: Progress, name: str, size: int, done: int) -> None:
    progress(f"parsing {name}", done, size)


def _resource_version(obj: Object) -> tuple[int, str]:
    version = str(obj.raw["metadata"].get("resourceVersion") or "")
    return len(version), version
