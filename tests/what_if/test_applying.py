"""What -f makes of charts, hooks and autoscalers, and of sources that are or are not the whole cluster."""

import json

import pytest
from builders import container, deployment, manifest, node, pod, quota
from playing import claim_template, dump, failures, job, next_version, pods, scripted, stateful_set

import moorage
from moorage import Cluster, InputError
from moorage.changes import Drain, applying
from moorage.model.patch.layout import layout_of
from moorage.model.patch.managers import Writer
from moorage.model.snapshots import Record

STORED = {"uid": "1", "resourceVersion": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
TOLERANT = {"tolerations": [{"key": "db", "operator": "Exists"}]}
RESTARTED = {"kubectl.kubernetes.io/restartedAt": "now"}


def stored(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | STORED | metadata}


def snapshot(*namespaces, **record):
    homes = [stored(manifest("v1", "Namespace", name)) for name in ("default", *namespaces)]
    return [Record(**record).as_object(), *homes, node("a")]


def web(**spec):
    return deployment("web", 2, "100m", **spec)


def deployed(chart, tool):
    """A dump in which `tool` has deployed the chart, and someone has restarted it."""
    restarted = json.loads(json.dumps(chart))
    restarted["spec"]["template"]["metadata"]["annotations"] = RESTARTED
    objects = dump(Cluster([node("a"), restarted]))
    live = next(obj for obj in objects if obj["kind"] == "Deployment")
    first = json.loads(json.dumps(live))
    del first["spec"]["template"]["metadata"]["annotations"], first["status"], first["metadata"]["annotations"]
    writer = Writer(tool.split()[0], layout_of(live), 0)
    owners = writer.applied(None, chart, False) if tool.endswith("apply") else writer.updated(None, first)
    before = first | {"metadata": first["metadata"] | {"managedFields": owners["metadata"]["managedFields"]}}
    live["metadata"] = Writer("kubectl-rollout", layout_of(live), 0).updated(before, live)["metadata"]
    return objects


@pytest.mark.parametrize("tool", ["helm apply", "helm update", "argocd-controller apply"])
@pytest.mark.parametrize(
    "field",
    [
        TOLERANT,
        {"terminationGracePeriodSeconds": 5},
        {"containers": [container(requests={"cpu": "100m"}, readinessProbe={"httpGet": {"port": 80}})]},
        {"containers": [container(requests={"cpu": "100m"}), container("sidecar")]},
    ],
    ids=["list", "default", "map", "item"],
)
def test_what_a_chart_drops_goes_and_nothing_else(tool, field):
    objects = deployed(web(**field), tool)
    same = web(**field)
    same["spec"]["template"]["metadata"]["annotations"] = None
    unchanged = moorage.plan(objects, changes=[applying(same)])
    template = Cluster(objects).apply(web()).get("deploy/web")["spec"]["template"]

    assert ([one.what for one in unchanged.timeline], unchanged.doubts, unchanged.notes) == (["change"], [], [])
    assert template["spec"] == Cluster([web()]).get("deploy/web")["spec"]["template"]["spec"]
    assert template["metadata"]["annotations"] == RESTARTED


def test_kubectl_apply_drops_nothing_that_kubectl_create_set():
    cluster = Cluster(deployed(web(**TOLERANT), "kubectl-create update")).apply(web())

    assert "tolerations" in cluster.get("deploy/web")["spec"]["template"]["spec"]


@pytest.mark.parametrize(("spec", "status"), [(TOLERANT, 0), ({}, 3)])
def test_a_release_without_managed_fields_is_in_doubt_if_a_field_may_go(spec, status):
    chart = web(**TOLERANT)
    chart["metadata"]["annotations"] = {"meta.helm.sh/release-name": "web"}

    assert moorage.plan(dump(Cluster([node("a"), chart])), changes=[applying(web(**spec))]).exit_status == status


def hook(obj, events, **more):
    annotations = {"helm.sh/hook": events} | {f"helm.sh/hook-{key.replace('_', '-')}": v for key, v in more.items()}
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}


@pytest.mark.parametrize(
    ("events", "as_source", "on_upgrade"),
    [
        ("test", False, False),
        ("pre-delete,post-rollback", False, False),
        ("pre-install", True, False),
        ("test, post-upgrade", True, True),
    ],
)
def test_a_hook_is_made_only_at_its_events(events, as_source, on_upgrade):
    chart = [web(), hook(pod("hook", restartPolicy="Never"), events)]

    assert bool(pods(Cluster([node("a"), *chart]), "hook")) == as_source
    assert bool(pods(Cluster([node("a"), web()]).apply(chart), "hook")) == on_upgrade


@pytest.mark.parametrize(("policy", "refused"), [("", False), ("before-hook-creation", False), ("hook-failed", True)])
def test_a_hook_replaces_its_forerunner(policy, refused, tmp_path):
    migrate = hook(job("migrate"), "pre-upgrade", delete_policy=policy)
    (before := tmp_path / "before.json").write_text(
        json.dumps(
            {"apiVersion": "v1", "kind": "List", "items": dump(Cluster([node("a"), scripted(migrate, runs_for="1s")]))}
        )
    )
    (after := tmp_path / "after.yaml").write_text(f"# the chart\n---\n{json.dumps(next_version(migrate))}")
    plan = moorage.plan(before, changes=[applying(after)])

    assert [(one.file, one.line) for one in plan.failures()] == [(str(after), 3)] * refused
    assert len(plan.pods) == (not refused)


def test_a_hook_ends_before_the_rollout_needs_its_room():
    chart = [deployment("web", 1, "3"), hook(job("migrate", "3"), "pre-install")]

    assert failures(Cluster([node("a")]).apply(chart)) == []


@pytest.mark.parametrize(
    ("sources", "more", "messages"),
    [
        (snapshot(), [], ['namespaces "shop" not found']),
        (snapshot("shop"), [], []),
        (snapshot(), [manifest("v1", "Namespace", "shop")], []),
        (snapshot(unreadable={"Namespace": "forbidden"}), [], []),
        (snapshot()[1:], [], []),
    ],
)
def test_a_snapshot_has_every_namespace(sources, more, messages):
    plan = moorage.plan(sources, changes=[applying(*more, web(namespace="shop"))])

    assert [one.message for one in plan.findings] == messages


@pytest.mark.parametrize(
    ("given", "flag", "doubted"),
    [(None, "", True), (None, "shop", False), (None, "default", False), ("default", "", False)],
)
def test_a_manifest_without_a_namespace_may_mean_its_namesake(given, flag, doubted):
    objects = dump(Cluster([node("a"), web(namespace="shop")]))
    plans = [moorage.plan(objects, changes=[applying(web(namespace=given), namespace=flag)])]
    if flag != "shop":
        plans.append(moorage.plan([*objects, web(namespace=given)], namespace=flag))

    for plan in plans:
        assert ["-n shop" in doubt.message for doubt in plan.doubts] == [True] * doubted


def scaler(least, most):
    spec = {"minReplicas": least, "maxReplicas": most, "scaleTargetRef": {"kind": "Deployment", "name": "web"}}
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)


@pytest.mark.parametrize(
    ("obj", "fix"),
    [
        ({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}, "as a source"),
        ({"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster"}, "moorage sandbox"),
        ({"apiVersion": "v1", "kind": "Config"}, "--kubeconfig"),
        ({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {}}, "metadata.name"),
        (scaler(5, 2), "minReplicas or more"),
    ],
)
def test_what_cannot_be_applied(obj, fix):
    with pytest.raises(InputError, match=fix):
        applying(obj)


@pytest.mark.parametrize(
    ("replicas", "limits", "ends", "failed"),
    [(2, (4, 9), 4, []), (5, (1, 3), 3, []), (2, (1, 9), 2, []), (0, (4, 9), 0, []), (2, (30, 60), 5, ["rejected"])],
)
def test_an_autoscaler_brings_its_target_within_its_limits(replicas, limits, ends, failed):
    cluster = Cluster([node("a"), quota(pods="5"), deployment("web", replicas)]).apply(scaler(*limits))

    assert (len(cluster.placements()), failures(cluster)) == (ends, failed)


def test_an_autoscaler_undoes_a_manifest_that_leaves_its_limits():
    assert len(Cluster([node("a"), deployment("web", 4), scaler(4, 9)]).apply(web()).placements()) == 4


def account(name):
    return manifest("v1", "ServiceAccount", name)


@pytest.mark.parametrize(
    ("sources", "more", "status"),
    [
        (snapshot(has_accounts=True), [], 1),
        (snapshot(has_accounts=True), [account("app")], 0),
        ([*snapshot(has_accounts=True), stored(account("app"))], [], 0),
        ([node("a"), stored(account("default"))], [], 1),
        ([node("a"), account("default")], [], 0),
        (snapshot(), [], 3),
        ([*snapshot(), stored(pod("user", serviceAccountName="app", nodeName="a"))], [], 0),
    ],
)
def test_a_pod_needs_its_service_account(sources, more, status):
    plan = moorage.plan(sources, changes=[applying(web(serviceAccountName="app"), *more)])
    refusal = 'pods "web-*-" is forbidden: error looking up service account default/app: serviceaccount "app" not found'

    assert plan.exit_status == status
    assert all(one.message.endswith(refusal.partition("*")[2]) for one in plan.findings)


@pytest.mark.parametrize(
    ("without", "status"), [((), 0), (("pv",), 3), (("pv", "pvc", "sc"), 3), (("pv", "pvc", "sc", "sts"), 3)]
)
def test_storage_that_a_running_pod_has_and_the_dump_lacks(without, status):
    disks = manifest("storage.k8s.io/v1", "StorageClass", "disks", provisioner="example.com/nfs")
    db = stateful_set("db", 1, fields={"volumeClaimTemplates": [claim_template("data", storageClassName="disks")]})
    objects = dump(Cluster([node("a"), node("b"), disks, db]), without)
    plan = moorage.plan(objects, changes=[Drain("a")])

    assert moorage.plan(objects).exit_status == 0
    assert (plan.exit_status, plan.pod("db-0").node) == (status, "b")
    assert ["pvc,pv,sc" in doubt.message for doubt in plan.doubts] == [True] * bool(without)


@pytest.mark.parametrize(
    ("obj", "field"), [(stored(manifest("v1", "Pod", "p")), "spec"), (stored(node("b"), name=None), "metadata.name")]
)
def test_a_stored_object_that_was_cut_short(obj, field):
    with pytest.raises(InputError) as raised:
        moorage.plan([node("a"), obj])

    assert [problem.field for problem in raised.value.problems] == [field]
