"""The tolerations that admission adds to a pod."""

from moorage.admission.request import Request
from moorage.model.objects import RawObject

_DEFAULTS = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for state in ("not-ready", "unreachable")
]


def add_default_tolerations(request: Request) -> None:
    spec = request.raw["spec"]
    if given := spec.get("tolerations"):
        keys = {one.get("key") or "" for one in given if one.get("effect") in (None, "", "NoExecute")}
        spec["tolerations"] = given + [one for one in _DEFAULTS if keys.isdisjoint(("", one["key"]))]
    else:
        spec["tolerations"] = _DEFAULTS


def without_redundant(tolerations: list[RawObject]) -> list[RawObject]:
    """Without those that another one makes needless. Of equal ones the first stays."""
    tolerations = [{field: value for field, value in one.items() if value not in (None, "")} for one in tolerations]
    kept: list[RawObject] = []
    for index, one in enumerate(tolerations):
        rivals = kept + [later for later in tolerations[index + 1 :] if later != one]
        if not any(rival == one or _includes(rival, one) for rival in rivals):
            kept.append(one)
    return kept


def _includes(wide: RawObject, narrow: RawObject) -> bool:
    operator, effect = wide.get("operator", "Equal"), wide.get("effect")
    forever = float("inf")
    lasts = effect != "NoExecute" or wide.get("tolerationSeconds", forever) >= narrow.get("tolerationSeconds", forever)
    if effect not in (None, narrow.get("effect")) or not lasts:
        return False
    if operator == "Exists":
        return wide.get("key") in (None, narrow.get("key"))
    # Upstream takes a missing operator for Equal only on the wide side.
    same = all(wide.get(field) == narrow.get(field) for field in ("key", "value"))
    return same and operator == narrow.get("operator") == "Equal"
