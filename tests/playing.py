"""Builders and probes for the tests that play a cluster over time."""

import json
from collections import Counter

from builders import manifest, node, pod_spec, workload

from moorage.model.effects import Event

KINDS = "nodes priorityclasses pdb quota deploy rs sts ds cronjobs jobs controllerrevisions pv pvc sc pods"


def nodes(count, **fields):
    return [node(f"n{number}", **fields) for number in range(1, count + 1)]


def stateful_set(name, replicas, cpu=None, fields=None, **spec):
    fields = {"replicas": replicas, "serviceName": name} | (fields or {})
    return workload("StatefulSet", name, cpu, fields=fields, **spec)


def daemon_set(name, cpu=None, fields=None, **spec):
    return workload("DaemonSet", name, cpu, fields=fields, **spec)


def job(name, cpu=None, fields=None, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(cpu, **{"restartPolicy": "Never"} | spec)}
    return manifest("batch/v1", "Job", name, spec={"template": template} | (fields or {}))


def cron_job(name, **fields):
    spec = {"schedule": "0 3 * * *", "jobTemplate": {"spec": job(name)["spec"]}} | fields
    return manifest("batch/v1", "CronJob", name, spec=spec)


def claim_template(name, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}} | spec
    return {"metadata": {"name": name}, "spec": spec}


def quota(**hard):
    return manifest("v1", "ResourceQuota", "limits", spec={"hard": hard})


def rolling(**limits):
    return {"type": "RollingUpdate", "rollingUpdate": limits}


def scripted(obj, **annotations):
    """With `moorage/` annotations on its pods."""
    obj = json.loads(json.dumps(obj))
    holder = obj["spec"].get("template", obj)
    holder["metadata"]["annotations"] = {f"moorage/{key.replace('_', '-')}": text for key, text in annotations.items()}
    return obj


def next_version(obj, version=2):
    return json.loads(json.dumps(obj).replace("app:1", f"app:{version}"))


def dump(cluster, without=()):
    """As `kubectl get -o json` would give it."""
    found = [obj for kind in KINDS.split() if kind not in without for obj in cluster.objects(kind)]
    return [obj | {"metadata": obj["metadata"] | {"resourceVersion": "1"}} for obj in found]


def pods(cluster, app=None):
    return [pod for pod in cluster.engine.store.pods() if app in (None, pod.labels.get("app"))]


def homes(cluster, app=None):
    """How many active pods each node has; "" stands for Pending."""
    return Counter(pod.node for pod in pods(cluster, app) if pod.active)


def versions(cluster):
    return {pod.name: pod.shape.spec["containers"][0]["image"][-1] for pod in pods(cluster) if pod.active}


def moments(cluster, *what):
    """(time, pod) of each such moment in the timeline."""
    told = [one for one in cluster.plan().timeline if one.what in what and one.subject.startswith("Pod ")]
    return [(one.time, one.subject.rpartition("/")[2]) for one in told]


def events(cluster, reason):
    actions = (step.action for step in cluster.engine.steps)
    return [action for action in actions if isinstance(action, Event) and action.reason == reason]


def failures(cluster):
    return sorted(finding.rule for finding in cluster.plan().failures())


def condition(obj, kind):
    return next((one for one in obj["status"].get("conditions", ()) if one["type"] == kind), {})
