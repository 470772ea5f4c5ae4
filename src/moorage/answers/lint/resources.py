"""Rules on a container's requests and limits, against each other and against what it uses."""

import re
from collections.abc import Iterator
from math import ceil

from moorage.answers.plan import ABSURD_MEMORY
from moorage.answers.result import Finding, Level
from moorage.answers.subjects import Subject
from moorage.controllers.nodes.usage import appetite_of
from moorage.engine import Engine
from moorage.model.demand import all_containers, is_sidecar, pod_level, stated
from moorage.model.objects import RawObject
from moorage.model.quantity import in_scheduler_units, spell

RULES = (
    "missing-requests",
    "memory-unit",
    "tight-cpu-limit",
    "over-requested",
    "under-requested",
    "tight-memory-limit",
    "heap-above-limit",
)
_Fault = tuple[str, Level, str, str, str]  # rule, level, message, fix, and the field below `resources`
_MEBI = 2**20
_WORTH_TELLING = {"cpu": 250, "memory": 256 * _MEBI}  # the least gap between a request and the use
_HEAP = re.compile(r"""(?<![^\s"'=])(?:-Xmx|-XX:MaxHeapSize=)(\d{1,13})([kmgt]?)(?![^\s"';])""", re.IGNORECASE)


def check(engine: Engine, subject: Subject) -> Iterator[Finding]:
    spec, peaks = subject.pod.shape.spec, _peaks(engine, subject)
    admitted = {container.get("name"): container for container in all_containers(spec)}
    for part in ("initContainers", "containers"):
        for index, written in enumerate(subject.spec.get(part) or ()):
            name = written.get("name", "")
            container = admitted.get(name, written)
            limits = in_scheduler_units(pod_level(spec, "limits") | stated(container, "limits"))
            own = in_scheduler_units(stated(container, "limits") | stated(container))
            faults = [*_units(written), *_heap(written, limits), *_against_use(own, limits, peaks.get(name, {}))]
            lasts = part == "containers" or is_sidecar(written)
            if lasts and (missing := [r for r in ("cpu", "memory") if r not in own and r not in pod_level(spec)]):
                message = f"requests no {' or '.join(missing)}, so the scheduler takes it to need none"
                faults.append(("missing-requests", "warning", message, "request what it uses under load", ""))
            for rule, level, message, fix, field in faults:
                path = f"{part}[{index}].resources.{field}"
                yield subject.finding(rule, level, f"container {name} {message}", fix, path)


def _peaks(engine: Engine, subject: Subject) -> dict[str, dict[str, int]]:
    """The most that each container uses in any pod."""
    peaks: dict[str, dict[str, int]] = {}
    measured = bool(engine.store.all("PodMetrics"))
    for pod in (subject.pods if measured else ()) or [subject.pod]:
        for name, ramps in appetite_of(engine.world, pod).items():
            peak = peaks.setdefault(name, {})
            for resource, ramp in ramps.items():
                peak[resource] = max(peak.get(resource, 0), ramp.first, ramp.last)
    return peaks


def _units(container: RawObject) -> Iterator[_Fault]:
    for field in ("requests", "limits"):
        if 0 < (thousandths := stated(container, field).get("memory", 0)) < ABSURD_MEMORY * 1000:
            text = str(container["resources"][field]["memory"])
            message = f"has {field}.memory {text}, which is {thousandths / 1000:g} bytes"
            fix = f"write {thousandths if text.endswith('m') else text.removesuffix('k')}Mi"
            yield "memory-unit", "error", message, fix, f"{field}.memory"
            return


def _heap(container: RawObject, limits: dict[str, int]) -> Iterator[_Fault]:
    values = [entry.get("value") or "" for entry in container.get("env") or ()]
    flags = list(_HEAP.finditer(" ".join([*values, *(container.get("command") or ()), *(container.get("args") or ())])))
    if flags and (limit := limits.get("memory")):
        heap = int(flags[-1][1]) * 1024 ** " kmgt".index(flags[-1][2].lower() or " ")  # the JVM obeys the last
        if heap >= limit:
            message = f"lets the JVM's heap reach its memory limit: {flags[-1][0]} against {spell('memory', limit)}"
            fix = f"use -XX:MaxRAMPercentage=75, or raise the limit to {_rounded('memory', heap * 4 / 3)}"
            yield "heap-above-limit", "error", message, fix, "limits.memory"


def _against_use(requests: dict[str, int], limits: dict[str, int], peak: dict[str, int]) -> Iterator[_Fault]:
    for resource, gap in _WORTH_TELLING.items():
        used, asked, limit = peak.get(resource), requests.get(resource), limits.get(resource)
        if used is None:
            if resource == "cpu" and limit and limit < 100:
                message = f"has a CPU limit of {limit}m: it may run for {limit / 10:g} ms in each 100 ms"
                yield "tight-cpu-limit", "warning", message, "raise the limit, or drop it", "limits.cpu"
            continue
        use = f"uses {_rounded(resource, used)} of {resource}"
        if asked and abs(asked - used) >= gap and not asked / 5 < used < asked * 2:
            rule = "over-requested" if asked > used else "under-requested"
            message, fix = f"{use}, and requests {spell(resource, asked)}", f"request {_rounded(resource, used * 1.25)}"
            yield rule, "warning", message, f"{fix}, if this is its usual peak", f"requests.{resource}"
        if limit and used >= limit * (0.8 if resource == "cpu" else 0.9):
            harm = "it is throttled in bursts" if resource == "cpu" else "a small rise gets it killed"
            message = f"{use} under a limit of {spell(resource, limit)}, so {harm}"
            fix = f"raise the limit to {_rounded(resource, used * 1.5)}"
            yield f"tight-{resource}-limit", "warning", message, fix, f"limits.{resource}"


def _rounded(resource: str, units: float) -> str:
    step = 10 if resource == "cpu" else _MEBI
    return spell(resource, max(ceil(units / step), 1) * step)
