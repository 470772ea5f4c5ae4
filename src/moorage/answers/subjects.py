"""Each workload with the spec that its author wrote and a pod as admission makes it."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from moorage.answers.result import Finding, Level
from moorage.answers.samples import WORKLOAD_KINDS, bare_pod, template_in
from moorage.answers.workloads import Workloads, spec_path, title_of, wanted_by
from moorage.engine import Engine, Rejected
from moorage.model.defaults.pods import template_spec
from moorage.model.effects import Unplaced
from moorage.model.errors import Refusal
from moorage.model.objects import Key, Object, RawObject
from moorage.model.pod import Pod


class Subject(Struct, eq=False):
    key: Key
    obj: Object  # the workload; one of its pods if the sources lack it, or it is of a custom kind
    pod: Pod
    pods: list[Pod]  # those that are active
    victims: list[Pod]  # that its pods have preempted

    @property
    def title(self) -> str:
        return title_of(self.key)

    @property
    def spec(self) -> RawObject:
        return self.obj.spec if isinstance(self.obj, Pod) else template_spec(self.obj.raw) or {}

    @property
    def replicas(self) -> int:
        wanted = wanted_by(self.obj)
        return len(self.pods) if wanted is None else wanted

    @property
    def on_every_node(self) -> bool:
        return self.key[0] == "DaemonSet" or self.pod.static

    def finding(self, rule: str, level: Level, message: str, fix: str, path: str = "") -> Finding:
        """`path` starts at the pod spec; with a leading slash, at the workload."""
        path = path[1:] if path.startswith("/") else f"{spec_path(self.obj.kind)}.{path}".rstrip(".")
        return Finding(rule=rule, level=level, subject=self.title, message=message, fix=fix).at(self.obj, path)


def subjects_of(engine: Engine) -> Iterator[Subject]:
    store, workload_of = engine.store, Workloads(engine.store)
    groups = {key: [pod for pod in pods if pod.active] for key, pods in workload_of.pods().items()}
    for kind in WORKLOAD_KINDS:
        groups |= {obj.key: [] for obj in store.all(kind) if not obj.controller and obj.key not in groups}
    victims: dict[Key, list[Pod]] = {}
    for step in engine.steps:
        if type(step.action) is Unplaced and step.action.victims:
            victims.setdefault(workload_of(step.action.pod), []).extend(step.action.victims)
    refused = (step.action.obj for step in engine.steps if type(step.action) is Rejected)
    strays = {obj.key: obj for obj in refused if isinstance(obj, Pod) and not obj.owners and obj.key not in groups}
    yield from (Subject(key, pod, pod, [], []) for key, pod in strays.items())
    for key, pods in sorted(groups.items()):
        obj = store.get(key)
        template = template_in(obj) if obj is not None and key[0] != "Pod" else None
        if obj is not None and template is not None:
            yield Subject(key, obj, _admitted(engine, obj, template, pods), pods, victims.get(key, []))
        elif pods:
            yield Subject(key, pods[-1], pods[-1], pods, victims.get(key, []))


def _admitted(engine: Engine, obj: Object, template: RawObject, pods: list[Pod]) -> Pod:
    """The newest pod shows what webhooks add. Without one, admission makes one, if it will."""
    if pods:
        return max(pods, key=lambda pod: (pod.created or 0, pod.name))
    pod = bare_pod(template, obj.namespace)
    with engine.trial(), suppress(Refusal):
        pod = engine.create(pod, dry_run=True).obj
    assert isinstance(pod, Pod)
    return pod
