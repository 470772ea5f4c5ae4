"""A pod's selectors, affinity, spread and tolerations, and a node's taints."""

from moorage.model.defaults.pods import pod_terms
from moorage.model.errors import FieldError
from moorage.model.objects import RawObject
from moorage.model.rules import PREFERRED, REQUIRED
from moorage.model.taints import is_plain_integer
from moorage.model.validation.words import (
    Errors,
    bad,
    barred,
    check_key,
    check_labels,
    check_requirement,
    check_selector,
    check_value,
    duplicate,
    one_of,
    required,
)
from moorage.model.versions import Features

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def check_node_selector(raw: RawObject, path: str) -> Errors:
    if not raw.get("nodeSelectorTerms"):
        yield required(f"{path}.nodeSelectorTerms", "must have at least one node selector term", "add a term")
    for index, term in enumerate(raw.get("nodeSelectorTerms") or ()):
        yield from _node_term(term, f"{path}.nodeSelectorTerms[{index}]")


def _node_term(term: RawObject, path: str) -> Errors:
    for index, requirement in enumerate(term.get("matchExpressions", ())):
        yield from check_requirement(requirement, f"{path}.matchExpressions[{index}]", True)
    for index, requirement in enumerate(term.get("matchFields", ())):
        here = f"{path}.matchFields[{index}]"
        if requirement.get("operator") not in ("In", "NotIn"):
            yield bad(f"{here}.operator", requirement.get("operator"), "not a valid selector operator")
        elif len(requirement.get("values", ())) != 1:
            why = "must be only one value when `operator` is 'In' or 'NotIn' for node field selector"
            yield required(f"{here}.values", why, "use one term for each node")
        if requirement.get("key") != "metadata.name":
            yield bad(f"{here}.key", requirement.get("key"), "not a valid field selector key", "write metadata.name")


def _affinity(spec: RawObject, path: str, _: Features) -> Errors:
    affinity = spec["affinity"]
    nodes = affinity.get("nodeAffinity", {})
    if REQUIRED in nodes:
        yield from check_node_selector(nodes[REQUIRED], f"{path}.nodeAffinity.{REQUIRED}")
    for side in ("nodeAffinity", "podAffinity", "podAntiAffinity"):
        for index, entry in enumerate(affinity.get(side, {}).get(PREFERRED, ())):
            here = f"{path}.{side}.{PREFERRED}[{index}]"
            if not 1 <= entry.get("weight", 0) <= 100:
                yield bad(f"{here}.weight", entry.get("weight", 0), "must be in the range 1-100", "write 1 to 100")
            yield from _node_term(entry.get("preference", {}), f"{here}.preference")
    for place, term in pod_terms(spec):
        for field in ("labelSelector", "namespaceSelector"):
            yield from check_selector(term.get(field), f"{path}.{place}.{field}")
        yield from _topology_key(term, f"{path}.{place}")


def _topology_key(holder: RawObject, path: str) -> Errors:
    if not holder.get("topologyKey"):
        yield required(f"{path}.topologyKey", "can not be empty", "name a node label, such as kubernetes.io/hostname")
    for field in ("matchLabelKeys", "mismatchLabelKeys"):
        if holder.get(field) and "labelSelector" not in holder:
            yield barred(f"{path}.{field}", "must not be specified when labelSelector is not set", "add a selector")


def _spread(spec: RawObject, path: str, _: Features) -> Errors:
    constraints = spec["topologySpreadConstraints"]
    pairs = [f"{{{one.get('topologyKey')}, {one.get('whenUnsatisfiable')}}}" for one in constraints]
    for index, constraint in enumerate(constraints):
        here, when = f"{path}[{index}]", constraint.get("whenUnsatisfiable")
        for field in ("maxSkew", "minDomains"):
            if constraint.get(field, 1) <= 0:
                yield bad(f"{here}.{field}", constraint[field], "must be greater than zero", "write 1 or more")
        yield from _topology_key(constraint, here)
        yield from one_of(f"{here}.whenUnsatisfiable", when, ("DoNotSchedule", "ScheduleAnyway"))
        if pairs[index] in pairs[index + 1 :]:
            yield duplicate(f"{here}.{{topologyKey, whenUnsatisfiable}}", pairs[index])
        if "minDomains" in constraint and when != "DoNotSchedule":
            why = f"can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {when}"
            yield bad(f"{here}.minDomains", constraint["minDomains"], why, "remove it")
        for field in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
            yield from one_of(f"{here}.{field}", constraint.get(field, "Honor"), ("Honor", "Ignore"))
        yield from check_selector(constraint.get("labelSelector"), f"{here}.labelSelector")


def _tolerations(spec: RawObject, path: str, features: Features) -> Errors:
    operators = ["Equal", "Exists", *("Gt", "Lt") * features["TaintTolerationComparisonOperators"]]
    for index, toleration in enumerate(spec["tolerations"]):
        here, get = f"{path}[{index}]", toleration.get
        operator, value = get("operator", "Equal"), get("value", "")
        if get("key"):
            yield from check_key(f"{here}.key", get("key"))
        elif operator != "Exists":
            why = 'operator must be Exists when `key` is empty, which means "match all values and all keys"'
            yield bad(f"{here}.operator", get("operator", ""), why, "add the key, or write operator: Exists")
        if "tolerationSeconds" in toleration and get("effect") != "NoExecute":
            why = "effect must be 'NoExecute' when `tolerationSeconds` is set"
            yield bad(f"{here}.effect", get("effect", ""), why, "write NoExecute, or remove tolerationSeconds")
        if operator == "Equal":
            yield from check_value(f"{here}.operator", value)
        elif operator == "Exists":
            if value:
                yield bad(
                    f"{here}.operator", value, "value must be empty when `operator` is 'Exists'", "remove the value"
                )
        elif operator not in operators:
            for error in one_of(f"{here}.operator", operator, operators):
                gate = ", or turn on the gate TaintTolerationComparisonOperators" * (operator in ("Gt", "Lt"))
                yield FieldError(error.path, error.message, error.fix + gate, error.reason)
        elif not is_plain_integer(value):
            yield bad(f"{here}.value", value, "must be a valid decimal integer in canonical form")
        if get("effect"):
            yield from one_of(f"{here}.effect", get("effect"), _EFFECTS)


def check_taints(taints: list[RawObject], path: str) -> Errors:
    seen = set()
    for index, taint in enumerate(taints):
        here = f"{path}[{index}]"
        yield from check_key(f"{here}.key", taint.get("key") or "")
        yield from check_value(f"{here}.value", taint.get("value") or "")
        yield from one_of(f"{here}.effect", taint.get("effect") or "", _EFFECTS)
        if (pair := (taint.get("key"), taint.get("effect"))) in seen:
            yield duplicate(here, taint)
        seen.add(pair)


PLACEMENT_CHECKS = {
    "nodeSelector": lambda spec, path, _: check_labels(spec["nodeSelector"], path),
    "affinity": _affinity,
    "topologySpreadConstraints": _spread,
    "tolerations": _tolerations,
}
