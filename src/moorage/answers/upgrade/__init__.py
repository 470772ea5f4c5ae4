"""What a newer Kubernetes would do differently with the same sources, one minor version at a time."""

from itertools import pairwise
from typing import Any, Unpack

from moorage.answers.result import Finding, Result, Value
from moorage.answers.sources import Options, play_sources, read_sources, working_on
from moorage.answers.upgrade.behaviour import HARMS, Behaviour, Difference, differences
from moorage.answers.upgrade.interfaces import drivers_of, newly_invalid, obstacles
from moorage.engine.changes import Apply
from moorage.engine.loading import choose_features
from moorage.model.errors import InputError, Problem
from moorage.model.versions import VERSIONS, Features


class Step(Value, kw_only=True):
    source: str
    target: str
    gates: list[str]  # that turn on, and bear on placement
    differences: list[Difference]


class Upgrade(Result, kw_only=True):
    steps: list[Step]
    drivers: list[str]  # DRA drivers, whose support for each version only their makers know


def upgrade(sources: Any, to: str | None = None, **options: Unpack[Options]) -> Upgrade:
    """It starts from `kubernetes_version`, else from what the sources show, else from the oldest that is modelled."""
    played = getattr(sources, "played", None)
    objects = list(played.objects) if played else read_sources(sources, **options)
    if played:
        options["changes"] = [*(change for _, _, change in played.marks), *options.get("changes", ())]
        options["assumptions"] = played.engine.world.assumptions
        options["kubernetes_version"] = played.engine.world.features.version
        options["feature_gates"] = played.engine.world.features.chosen
    options["nodes"] = ()  # they are among the objects now
    given = options.get("kubernetes_version")
    with working_on(objects):
        shown, notes, doubts = choose_features(objects, given, None)
    if not given and not any(text.startswith("Kubernetes ") for text in (*notes, *(d.subject for d in doubts))):
        options["kubernetes_version"] = VERSIONS[0]
        shown = Features(VERSIONS[0])
        notes = [f"the sources show no version, so the upgrade starts from {VERSIONS[0]}: --kubernetes-version sets it"]
    first, last = VERSIONS.index(shown.version), VERSIONS.index(Features(to or VERSIONS[-1]).version)
    if first >= last:
        fix = "give a later --to, or the present version with --kubernetes-version"
        raise InputError(
            Problem(subject=f"--to {VERSIONS[last]}", problem=f"the cluster is at {shown.version} already", fix=fix)
        )

    applied = [obj for change in options.get("changes", ()) if isinstance(change, Apply) for obj in change.objects]
    with working_on(objects):
        engine = play_sources(objects, **options).engine
        engine.notes |= dict.fromkeys(notes)
        before, steps, findings = Behaviour(engine), list[Step](), list[Finding]()
        for source, target in pairwise(VERSIONS[first : last + 1]):
            old = before.engine.world.features
            options["kubernetes_version"], options["feature_gates"] = target, old.carried_to(target)
            new = choose_features(objects, target, options["feature_gates"])[0]
            invalid = list(newly_invalid(objects, old, new))
            findings += [*invalid, *obstacles([*objects, *applied], old, new)]
            refused = {finding.subject for finding in invalid}
            objects = [obj for obj in objects if obj.title not in refused] if refused else objects
            after = Behaviour(play_sources(objects, **options).engine)
            found = list(differences(before, after))
            steps.append(Step(source=source, target=target, gates=new.turned_on_since(old), differences=found))
            findings += (before.finding(one, target) for one in found if one.what in HARMS)
            engine.doubts |= after.engine.doubts
            before = after
    return Upgrade.of(engine, findings, steps=steps, drivers=drivers_of(engine.store))
