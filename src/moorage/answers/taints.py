"""Which nodes and devices carry which taints, who relies on tolerating them, and what is unused."""

from collections.abc import Iterator
from typing import Any, Literal, Unpack

from msgspec import Struct, field

from moorage.answers.result import Finding, Level, Result, Value
from moorage.answers.samples import is_lasting
from moorage.answers.sources import Options, play_sources, working_on
from moorage.answers.subjects import Subject, subjects_of
from moorage.answers.words import counted
from moorage.controllers.devices.taints import device_taints, hits
from moorage.engine import Engine
from moorage.model.devices import CLAIM, TEMPLATE
from moorage.model.devices.claims import claim_name, claim_of
from moorage.model.devices.wishes import wish_of
from moorage.model.objects import Object
from moorage.model.taints import Taint, TaintIndex, Toleration, tolerations_of


class TaintUse(Value, kw_only=True):
    taint: str
    on: Literal["nodes", "devices"]
    carriers: list[str]
    tolerated_by: list[str]  # workloads
    relied_on_by: list[str]  # those of them that have a pod there
    in_spite_of: list[str] = field(default_factory=list)  # those that have a pod there, and do not tolerate it


class Taints(Result, kw_only=True):
    taints: list[TaintUse]


class _Tenant(Struct):
    subject: Subject
    tolerations: tuple[Toleration, ...]
    written: tuple[Toleration, ...]
    places: set[str]


def taints(sources: Any, **options: Unpack[Options]) -> Taints:
    played = play_sources(sources, **options)
    engine = played.engine
    with working_on(played.objects):
        on_nodes, on_devices = dict[Taint, list[str]](), dict[Taint, list[str]]()
        for node in engine.store.nodes():
            for taint in node.taints:
                on_nodes.setdefault(taint, []).append(node.name)
        for device, one in device_taints(engine.world):
            on_devices.setdefault(one.taint, []).append(device)
        subjects = list(subjects_of(engine))
        uses, findings = list[TaintUse](), list[Finding]()
        _survey(engine, "nodes", on_nodes, [_on_nodes(one) for one in subjects], uses, findings)
        claimants = [_on_devices(engine, one) for one in subjects if one.pod.shape.claims]
        _survey(engine, "devices", on_devices, claimants, uses, findings)
        findings += _idle_rules(engine)
    if on_devices and not engine.world.features["DRADeviceTaints"]:
        engine.notes["the gate DRADeviceTaints is off, so the devices' taints have no effect"] = None
    return Taints.of(engine, findings, taints=uses)


def _on_nodes(subject: Subject) -> _Tenant:
    written = tolerations_of(subject.spec.get("tolerations"))
    return _Tenant(subject, subject.pod.shape.rules.tolerations, written, {pod.node for pod in subject.pods})


def _on_devices(engine: Engine, subject: Subject) -> _Tenant:
    store, namespace = engine.store, subject.pod.namespace
    claims: list[Object | None] = [
        store.find(CLAIM, claim_name(pod, entry) or "", namespace)
        for pod in (subject.pod, *subject.pods)
        for entry in pod.shape.claims
    ]
    held = [claim.view(claim_of) for claim in claims if claim is not None]
    wishes = [claim.wish for claim in held]
    for entry in () if wishes else subject.pod.shape.claims:
        if template := store.find(TEMPLATE, entry.get("resourceClaimTemplateName") or "", namespace):
            wishes.append(wish_of(template.spec.get("spec") or {}))
    requests = (request for wish in dict.fromkeys(wishes) for choices in wish.requests for request in choices)
    tolerations = tuple(dict.fromkeys(one for request in requests for one in request.tolerations))
    return _Tenant(subject, tolerations, tolerations, {str(one) for claim in held for one in claim.holdings})


def _survey(
    engine: Engine,
    on: Literal["nodes", "devices"],
    carried: dict[Taint, list[str]],
    tenants: list[_Tenant],
    uses: list[TaintUse],
    findings: list[Finding],
) -> None:
    index, noun = TaintIndex(carried, engine.world.features["TaintTolerationComparisonOperators"]), on[:-1]
    carrying: dict[str, list[Taint]] = {}
    for taint, carriers in carried.items():
        for carrier in carriers:
            carrying.setdefault(carrier, []).append(taint)
    concerned: dict[Taint, list[tuple[Subject, bool, bool]]] = {}  # whether each tolerates it, and has a pod there
    for tenant in tenants:
        borne = index.tolerated(tenant.tolerations)
        met = {taint for place in tenant.places for taint in carrying.get(place, ())}
        for taint in borne | met:
            concerned.setdefault(taint, []).append((tenant.subject, taint in borne, taint in met))
    for taint, carriers in sorted(carried.items(), key=lambda item: str(item[0])):
        use = TaintUse(taint=str(taint), on=on, carriers=carriers, tolerated_by=[], relied_on_by=[])
        uses.append(use)
        idle = taint.repels and is_lasting(taint) and not taint.key.startswith("node-role.kubernetes.io/")
        for subject, tolerates, there in concerned.get(taint, ()):
            if tolerates:
                use.tolerated_by.append(subject.title)
                use.relied_on_by += [subject.title] * there
                idle = idle and subject.on_every_node
            elif taint.repels and not subject.pod.static:
                use.in_spite_of.append(subject.title)
                if is_lasting(taint):
                    message = f"it uses a {noun} with the taint {taint}, which it does not tolerate"
                    fix = f"tolerate the taint if its next pod is to use such a {noun} too"
                    findings.append(subject.finding("untolerated-taint", "warning", message, fix))
        if idle:
            message = f"only DaemonSets, if anything, may use the {counted(len(carriers), noun)} with it"
            fix = f"remove the taint or the {on}, unless they are meant to stay idle"
            findings.append(
                Finding(rule="unused-taint", level="note", subject=f"Taint {taint}", message=message, fix=fix)
            )
    findings += _unused_tolerations(on, index, tenants)


def _unused_tolerations(on: str, index: TaintIndex, tenants: list[_Tenant]) -> Iterator[Finding]:
    for tenant in tenants:
        for number, one in enumerate(tenant.written):
            if one.key and is_lasting(Taint(one.key, "", "")) and not index.tolerated([one]):
                near = next((f"; the taint is {taint}" for taint in index.with_key(one.key)), "")
                message = f"its toleration of {one.key} matches no {on[:-1]}'s taint{near}"
                fix = "correct its value and effect" if near else f"remove it, unless such {on} come and go"
                path = f"tolerations[{number}]" if on == "nodes" else "resourceClaims"
                level: Level = "warning" if near else "note"
                yield tenant.subject.finding("unused-toleration", level, message, fix, path)


def _idle_rules(engine: Engine) -> Iterator[Finding]:
    for name, _, devices in hits(engine.world):
        if not devices and (rule := engine.store.find("DeviceTaintRule", name)):
            fix = "correct its deviceSelector, or delete it"
            finding = Finding(
                rule="unused-taint", level="note", subject=rule.title, message="it hits no device", fix=fix
            )
            yield finding.at(rule, "spec.deviceSelector")
