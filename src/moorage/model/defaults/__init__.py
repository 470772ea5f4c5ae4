"""API defaults, as the API server stores them. Nothing here changes its argument, and a second pass changes nothing."""

from collections.abc import Mapping

from moorage.model.defaults.kinds import COMPLETIONS
from moorage.model.defaults.pods import complete_pod_spec, drop_disabled, merge_label_keys, template_spec
from moorage.model.defaults.stored_form import stored_form
from moorage.model.objects import RawObject
from moorage.model.schema import type_of
from moorage.model.versions import Features


def default_pod_spec(spec: RawObject, labels: Mapping[str, str], features: Features) -> RawObject:
    """The spec of a pod that is being created."""
    spec = stored_form("core.v1.PodSpec")(spec)
    drop_disabled(spec, features)
    complete_pod_spec(spec)
    merge_label_keys(spec, labels)
    return spec


def default_object(raw: RawObject, features: Features) -> RawObject:
    """Any object. Its status stays as it is, so one that was left out can still be told from an empty one."""
    kind = raw["kind"]
    schema = type_of(raw["apiVersion"], kind)
    if schema is None or kind == "CustomResourceDefinition":
        return raw
    stored = stored_form(schema.name, "status")(raw)
    if (spec := template_spec(stored)) is not None:
        drop_disabled(spec, features)
    if kind in COMPLETIONS:
        COMPLETIONS[kind](stored, features)
    return stored
