"""Other people's clients: the official Python one, kubectl, helm and kube-scheduler."""

import os
import subprocess

import pytest
from builders import apart_from, budget, deployment, node, pod, priority_class
from kubernetes import client, config, dynamic, watch

from proof.controlplane import BIN, MINOR, wait_for
from proof.labs import LABS
from proof.labs.clusters import perform


@pytest.fixture
def official(moorage_sandbox):
    with config.new_client_from_config(str(moorage_sandbox.kubeconfig)) as api_client:
        yield api_client


@pytest.mark.moorage(pod("free"), pod("guarded"), budget("guarded", minAvailable=1))
def test_the_python_client_lists_watches_patches_and_evicts(official):
    def evict(name):
        core.create_namespaced_pod_eviction(name, "default", client.V1Eviction(metadata=client.V1ObjectMeta(name=name)))

    core = client.CoreV1Api(official)
    listed = core.list_namespaced_pod("default")
    assert [(item.metadata.name, item.status.phase) for item in listed.items] == [
        ("free", "Running"),
        ("guarded", "Running"),
    ]
    assert (
        core.patch_namespaced_pod("free", "default", {"metadata": {"labels": {"a": "b"}}}).metadata.labels["a"] == "b"
    )
    evict("free")
    with pytest.raises(client.ApiException) as refusal:
        evict("guarded")
    assert refusal.value.status == 429
    version = listed.metadata.resource_version
    events = list(
        watch.Watch().stream(core.list_namespaced_pod, "default", resource_version=version, timeout_seconds=1)
    )
    assert [(e["type"], e["object"].metadata.name) for e in (events[0], events[-1])] == [
        ("MODIFIED", "free"),
        ("DELETED", "free"),
    ]


@pytest.mark.moorage(deployment("web", 1), node("bare"))
def test_the_python_clients_models_find_their_required_fields(official, tmp_path):
    core, apps = client.CoreV1Api(official), client.AppsV1Api(official)
    assert core.list_node().items[0].status.node_info.kubelet_version.startswith("v1.")
    assert core.list_namespaced_event("default").items[0].involved_object.kind
    assert apps.patch_namespaced_deployment_scale("web", "default", {"spec": {"replicas": 3}}).spec.replicas == 3
    assert apps.list_namespaced_replica_set("default").items[0].status.ready_replicas == 3
    assert client.VersionApi(official).get_code().major == "1"
    assert len(client.EventsV1Api(official).list_namespaced_event("default").items) > 1
    found = dynamic.DynamicClient(official, cache_file=str(tmp_path / "cache")).resources.get(kind="Deployment")
    assert found.get("web", "default").spec.replicas == 3


@pytest.mark.real
@pytest.mark.parametrize("name", LABS)
def test_a_lab(name):
    if not (BIN / LABS[name].needs).exists() and not os.environ.get("CI"):
        pytest.skip(f"no {LABS[name].needs} in {BIN}")
    problem = perform(LABS[name], "moorage")
    assert problem is None, problem


@pytest.mark.real
@pytest.mark.moorage(
    deployment("web", 3, "3", affinity=apart_from("web")),
    priority_class("high", 10),
    scheduler=False,
    kubernetes_version=MINOR,
)
def test_kube_scheduler_binds_reports_and_preempts(moorage_sandbox, official, tmp_path):
    def placed():
        return sorted(filter(None, moorage_sandbox.cluster.placements().values()))

    def reasons():
        return {event.reason for event in client.CoreV1Api(official).list_namespaced_event("default").items}

    assert placed() == []
    command = [BIN / "kube-scheduler", f"--kubeconfig={moorage_sandbox.kubeconfig}", "--secure-port=0"]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stderr=log) as scheduler:
        try:
            wait_for(lambda: placed() == ["kind-worker", "kind-worker2"], "two bound pods")
            moorage_sandbox.cluster.apply(pod("urgent", "3", priorityClassName="high"))
            wait_for(lambda: moorage_sandbox.cluster.placements()["default/urgent"], "preemption")
            wait_for(lambda: {"Scheduled", "FailedScheduling", "Preempted"} <= reasons(), "events")
        finally:
            scheduler.kill()
    assert moorage_sandbox.cluster.get("lease/kube-system/kube-scheduler")["spec"]["holderIdentity"]
    assert "Failed to watch" not in (tmp_path / "log").read_text()
