"""A read-only look at everything in a cluster that bears on placement."""

import asyncio
import os
import re
import secrets
import time
from functools import partial

from msgspec import DecodeError, Raw, json

from moorage.client.credentials import Credentials
from moorage.client.discovery import Resource, discover, server_gates, server_version
from moorage.client.listing import list_all
from moorage.client.transport import Client, Unreachable
from moorage.model.decoding import parse
from moorage.model.errors import InputError, Problem, Refusal
from moorage.model.kinds import qualified
from moorage.model.objects import Key, Object, RawObject
from moorage.model.redaction import redact
from moorage.model.snapshots import Record
from moorage.model.timestamps import timestamp

# Owners come before what they own, and pods before what they need: whatever happens while we read, a pod that we hold
# finds its node and its claims.
KINDS = (
    *("Namespace", "PriorityClass", "RuntimeClass", "LimitRange", "ResourceQuota"),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
    *("MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"),
    *("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
    *("HorizontalPodAutoscaler", "CronJob", "Job", "Deployment", "ReplicaSet", "ReplicationController"),
    *("DaemonSet", "StatefulSet", "ControllerRevision", "Service", "Workload", "PodGroup"),
    *("Pod", "PodDisruptionBudget", "PodMetrics", "Node", "ServiceAccount"),
    *("PersistentVolumeClaim", "PersistentVolume", "StorageClass"),
    *("CSIDriver", "CSINode", "CSIStorageCapacity", "VolumeAttachment"),
    *("ResourceClaim", "ResourceClaimTemplate", "ResourceSlice", "DeviceClass", "DeviceTaintRule"),
)
_ESSENTIAL = ("Pod", "Node")
# Only lint reads metrics, and an unseen account is doubted when a manifest names it.
_OPTIONAL = ("PodMetrics", "ServiceAccount")
_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
_POLICIES = ("MutatingAdmissionPolicy", "ValidatingAdmissionPolicy")
_READS_REDACTED = re.compile(rb"\.\??(annotations|env|command|args|httpGet|volumeAttributes)\b")


def read_cluster(
    kubeconfig: str | os.PathLike[str] | None = None, context: str | None = None, *, redacted: bool = False
) -> list[Object]:
    """The cluster's objects, led by their `Record`. Ask for them `redacted` if they are to be stored or served."""
    credentials = Credentials(kubeconfig, context)
    try:
        return asyncio.run(_read(credentials, secrets.token_hex(16) if redacted else ""))
    except (Unreachable, Refusal) as error:
        problem, fix = str(error), "check that `kubectl get nodes` works with this kubeconfig and context"
    except (DecodeError, KeyError):
        problem, fix = f"{credentials.server} does not answer as Kubernetes does", "check the kubeconfig's server"
    raise InputError(Problem(problem=problem, fix=fix))


async def _read(credentials: Credentials, salt: str) -> list[Object]:
    async with Client(credentials) as client:
        taken, version = time.time(), await server_version(client)
        gates = await server_gates(client, version)
        reader = _Reader(client, salt)
        await reader.read(dict.fromkeys(KINDS))
        await reader.read(_parameters(reader.found))
    blind = [p.title for kind in _POLICIES for p in reader.found.get(kind, ()) if salt and _reads_redacted(p)]
    record = Record(
        server_version=version,
        taken_at=timestamp(taken),
        gates=gates,
        salt=salt,
        unreadable={kind: why for kind, why in reader.unreadable.items() if kind not in _OPTIONAL},
        has_accounts="ServiceAccount" in reader.found,
        blind_policies=tuple(blind),
    )
    return [record.as_object(), *(obj for objects in reader.found.values() for obj in objects)]


class _Reader:
    def __init__(self, client: Client, salt: str) -> None:
        self.client, self.salt = client, salt
        self.found: dict[str, list[Object]] = {}
        self.unreadable: dict[str, str] = {}

    async def read(self, kinds: dict[str, list[RawObject] | None]) -> None:
        """Of each kind all objects, or those that a list of paramRefs names."""
        if not kinds:
            return
        catalogue = await discover(self.client, kinds)
        self.unreadable |= catalogue.failed
        for kind, references in kinds.items():
            if kind == "Secret":
                self.unreadable[kind] = "a policy takes them as parameters, but moorage never reads Secrets"
            elif kind in catalogue.served:
                try:
                    self.found[kind] = await self._list(catalogue.served[kind], references)
                except Refusal as refusal:
                    if kind in _ESSENTIAL:
                        fix = "use an account with the role that deploy/reader.yaml defines"
                        raise InputError(Problem(problem=refusal.message, fix=fix)) from None
                    self.unreadable[kind] = "forbidden" if refusal.code == 403 else refusal.message

    async def _list(self, resource: Resource, references: list[RawObject] | None) -> list[Object]:
        read = partial(self._object, resource)
        if references is None:
            return (await list_all(self.client, resource, read)).items
        found: dict[Key, Object] = {}
        for reference in references:
            fields = f"metadata.name={reference['name']}" if reference.get("name") else ""
            labels = _selector_text(reference.get("selector") or {})
            listing = await list_all(self.client, resource, read, reference.get("namespace", ""), fields, labels)
            found |= {obj.key: obj for obj in listing.items}
        return list(found.values())

    def _object(self, resource: Resource, data: Raw) -> Object:
        if not self.salt:
            return parse(data, None, resource.api_version, resource.kind)
        raw = {"apiVersion": resource.api_version, "kind": resource.kind, **json.decode(data)}
        return parse(json.encode(redact(_compact(raw), self.salt)))


def _compact(raw: RawObject) -> RawObject:
    """Field ownership stays only where someone may apply a manifest."""
    metadata = raw["metadata"]
    if raw["kind"] == "ServiceAccount":  # the rest names Secrets and cloud roles
        return {"apiVersion": "v1", "kind": raw["kind"], "metadata": {name: metadata.get(name) for name in _IDENTITY}}
    managers = [entry for entry in metadata.pop("managedFields", None) or () if entry.get("subresource") != "status"]
    if managers and not metadata.get("ownerReferences") and raw["kind"] != "Node":
        metadata["managedFields"] = managers
    for webhook in raw.get("webhooks") or ():
        webhook["clientConfig"].pop("caBundle", None)
    return raw


def _parameters(found: dict[str, list[Object]]) -> dict[str, list[RawObject] | None]:
    """The kinds that admission policies take as parameters, each with the references to it."""
    references: dict[str, list[RawObject]] = {}
    for kind in _POLICIES:
        takes = {policy.name: policy.spec.get("paramKind") for policy in found.get(kind, ())}
        for binding in found.get(f"{kind}Binding", ()):
            if (taken := takes.get(binding.spec.get("policyName", ""))) and binding.spec.get("paramRef"):
                parameter = qualified(taken["apiVersion"], taken["kind"])
                references.setdefault(parameter, []).append(binding.spec["paramRef"])
    return {kind: named for kind, named in references.items() if kind not in KINDS}


def _selector_text(selector: RawObject) -> str:
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    terms = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    for term in selector.get("matchExpressions") or ():
        terms.append(forms[term["operator"]].format(term["key"], ",".join(term.get("values") or ())))
    return ",".join(terms)


def _reads_redacted(policy: Object) -> bool:
    return _READS_REDACTED.search(json.encode(policy.spec)) is not None
