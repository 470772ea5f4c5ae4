"""Placement mistakes that have not hurt yet."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any, Unpack

from msgspec import field

from moorage.answers.lint import budgets, nodes, replicas, resources
from moorage.answers.result import Finding, Result
from moorage.answers.samples import template_in
from moorage.answers.sources import Options, play_sources, working_on
from moorage.answers.subjects import subjects_of
from moorage.engine import Engine
from moorage.model.errors import InputError, Problem
from moorage.model.kinds import named
from moorage.model.objects import Object

WAIVER = "moorage/waive"
RULES = (*nodes.RULES, *replicas.RULES, *budgets.RULES, *resources.RULES)


class Lint(Result, kw_only=True):
    workloads: int
    waived: list[Finding] = field(default_factory=list)


def lint(sources: Any, waive: Sequence[str] = (), **options: Unpack[Options]) -> Lint:
    """Each of `waive` is RULE or RULE:KIND/NAMESPACE/NAME, in which * matches anything."""
    waivers = [_waiver(text) for text in ([waive] if isinstance(waive, str) else waive)]
    played = play_sources(sources, need_nodes=False, **options)
    engine, findings, waived = played.engine, list[Finding](), list[Finding]()
    with working_on(played.objects):
        subjects = list(subjects_of(engine))
        checked = [
            (subject.obj, finding)
            for subject in subjects
            for family in (nodes, replicas, resources)
            for finding in family.check(engine, subject)
        ]
        for obj, finding in (*checked, *budgets.check(engine)):
            target = finding.subject.replace(" ", "/").lower()
            excused = any(rule in ("*", finding.rule) and fnmatchcase(target, glob) for rule, glob in waivers)
            (waived if excused or finding.rule in _annotated(engine, obj) else findings).append(finding)
    if not engine.store.nodes():
        engine.notes["the sources hold no Node, so the rules that need nodes were skipped"] = None
    if subjects and not engine.store.all("PodMetrics"):
        engine.notes["the sources hold no PodMetrics, so only a moorage/usage annotation shows what pods use"] = None
    return Lint.of(engine, findings, workloads=len(subjects), waived=waived)


def _waiver(text: str) -> tuple[str, str]:
    rule, _, target = text.partition(":")
    if rule != "*" and rule not in RULES:
        fix = f"the closest are {', '.join(get_close_matches(rule, RULES, cutoff=0))}"
        raise InputError(Problem(subject="--waive", problem=f'there is no rule "{rule}"', fix=fix))
    word, *path = (target or "*").lower().split("/")
    kind = named(word)
    return rule, "/".join([kind.name.lower() if kind else word, *["*"] * (len(path) == 1), *path])


def _annotated(engine: Engine, obj: Object) -> Iterator[str]:
    """The rules that the object, its pod template or its namespace waives."""
    home, template = engine.store.find("Namespace", obj.namespace), template_in(obj) or {}
    inner = (template.get("metadata") or {}).get("annotations") or {}
    for annotations in (obj.annotations, inner, home.annotations if home else {}):
        yield from annotations.get(WAIVER, "").replace(",", " ").split()
