"""Salted digests in place of whatever may be secret: env values, commands, free-text annotations and the like.

Equal values get equal digests, so a manifest that is redacted with a snapshot's salt differs from the snapshot's
object exactly where it differs from the cluster's. Fields are found by name at any depth, which covers pod templates
wherever they appear: in workloads, in ControllerRevisions, in last-applied and in custom resources.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from msgspec import DecodeError, json

from moorage.model.objects import LAST_APPLIED, RawObject

# Sizes, not secrets; lint compares them with the memory limit.
_HEAP_FLAG = (
    r"-Xm[xs]\d{1,13}[kKmMgGtT]?|-XX:MaxHeapSize=\d{1,13}[kKmMgGtT]?|-XX:MaxRAMPercentage=\d{1,3}(?:\.\d{1,3})?"
)
_HEAP_FLAGS = re.compile(rf"""(?<![^\s"'=])(?:{_HEAP_FLAG})(?![^\s"';])""")
_DIGEST = re.compile(rf"redacted:[0-9a-f]{{12}}(?: (?:{_HEAP_FLAG}))*")
_SWITCHES = frozenset(("true", "false", "enabled", "disabled"))
# Annotations that Kubernetes, an autoscaler or moorage reads as settings. An entry is the start of a key.
_SETTINGS = (
    "batch.kubernetes.io/",
    "cluster-autoscaler.kubernetes.io/",
    "cluster.x-k8s.io/cluster-api-autoscaler-",
    "container.apparmor.security.beta.kubernetes.io/",
    "container.seccomp.security.alpha.kubernetes.io/",
    "controller.kubernetes.io/pod-deletion-cost",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "karpenter.sh/do-not-disrupt",
    "kubernetes.io/config.",
    "kubernetes.io/egress-bandwidth",
    "kubernetes.io/ingress-bandwidth",
    "meta.helm.sh/release-name",
    "moorage.",
    "moorage/",
    "pv.kubernetes.io/",
    "resource.kubernetes.io/",
    "scheduler.alpha.kubernetes.io/",
    "seccomp.security.alpha.kubernetes.io/",
    "storage.alpha.kubernetes.io/",
    "volume.alpha.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-",
    "volume.kubernetes.io/",
    "volumes.kubernetes.io/",
)
# Maps whose keys the user chooses: a key in one of them that looks like a field is none.
_USER_MAPS = frozenset(
    ("attributes", "capacity", "fieldsV1", "labels", "matchLabels", "nodeSelector", "resources", "selector")
)
# Conditions whose message is written by the scheduler or says why a pod must go. Others may quote anything.
_QUOTABLE = frozenset(("DisruptionTarget", "PodGroupScheduled", "PodResizePending", "PodScheduled"))


def redact(raw: RawObject, salt: str) -> RawObject:
    """A redacted copy, which may share parts with `raw`. What is redacted already stays as it is."""
    redacted: RawObject = _walk(raw, salt)
    if raw.get("kind") == "ConfigMap" and "data" in raw:  # a snapshot has one only as a policy's parameters
        redacted["data"] = raw["data"]
    if isinstance(raw.get("status"), dict):
        redacted["status"] = _without_output(redacted["status"])
    return redacted


def is_digest(text: str) -> bool:
    return _DIGEST.fullmatch(text) is not None


@lru_cache(maxsize=65536)
def digest(text: str, salt: str) -> str:
    # The API server drops an empty string, so it must stay equal to an absent one.
    if not text or is_digest(text):
        return text
    hashed = blake2b(f"{salt}\0{text}".encode(errors="surrogatepass"), digest_size=6).hexdigest()
    return " ".join([f"redacted:{hashed}", *_HEAP_FLAGS.findall(text)])


def _walk(value: Any, salt: str) -> Any:
    if type(value) is dict:
        return {
            name: _RULES.get(name, _walk)(part, salt) if type(part) in (dict, list) or name in _TEXTS else part
            for name, part in value.items()
        }
    return [_walk(item, salt) for item in value] if type(value) is list else value


def _kept(value: Any, salt: str) -> Any:
    return value


def _every_text(value: Any, salt: str) -> Any:
    if type(value) is dict:
        return {name: _every_text(part, salt) for name, part in value.items()}
    if type(value) is list:
        return [_every_text(item, salt) for item in value]
    return digest(value, salt) if type(value) is str else value


def _values(entries: Any, salt: str) -> Any:
    """Of a list of names and values, such as `env`."""
    if type(entries) is not list:
        return _every_text(entries, salt)
    return [
        {**entry, "value": _every_text(entry["value"], salt)} if type(entry) is dict and "value" in entry else entry
        for entry in entries
    ]


def _http_get(action: Any, salt: str) -> Any:
    action = _walk(action, salt)
    # "/" is the default, which a manifest may leave out.
    if type(action) is dict and action.get("path", "/") != "/":
        action["path"] = _every_text(action["path"], salt)
    return action


def _annotations(annotations: Any, salt: str) -> Any:
    if type(annotations) is not dict:
        return _every_text(annotations, salt)
    return {key: _annotation(key, text, salt) if type(text) is str else text for key, text in annotations.items()}


def _annotation(key: str, text: str, salt: str) -> str:
    if key == LAST_APPLIED:
        try:
            return json.encode(redact(json.decode(text, type=dict), salt), order="sorted").decode() + "\n"
        except DecodeError:
            return digest(text, salt)
    return text if text in _SWITCHES or key.startswith(_SETTINGS) else digest(text, salt)


def _without_output(value: Any) -> Any:
    """A status without what containers, drivers and webhooks wrote into it, such as a termination message."""
    if type(value) is dict:
        private = ("data",) if str(value.get("type")) in _QUOTABLE else ("data", "message")
        return {name: _without_output(part) for name, part in value.items() if name not in private}
    return [_without_output(item) for item in value] if type(value) is list else value


_TEXTS = frozenset(("description", "repository", "url"))
_RULES: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(_USER_MAPS, _kept),
    **dict.fromkeys(_TEXTS, _every_text),
    **dict.fromkeys(("args", "command", "mountOptions", "options", "parameters", "volumeAttributes"), _every_text),
    **dict.fromkeys(("env", "httpHeaders"), _values),
    "annotations": _annotations,
    "httpGet": _http_get,
}
