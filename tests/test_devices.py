"""Dynamic Resource Allocation. The recorded cases hold the search itself against Kubernetes."""

import collections
import random
import subprocess
import sys

import pytest
from builders import container, deployment, manifest, node, pod

import moorage
from moorage.model.quantity import quantity

API, DRIVER = "resource.k8s.io/v1", "gpu.example.com"
CLASS = manifest(API, "DeviceClass", "gpu", spec={})


def cards(name, devices, counters=None):
    spec = {
        "driver": DRIVER,
        "nodeName": name,
        "pool": {"name": name, "generation": 1, "resourceSliceCount": 1 + bool(counters)},
    }
    devices = [{"name": f"gpu-{n}"} | device for n, device in enumerate(devices)]
    shared = [manifest(API, "ResourceSlice", f"{name}-counters", spec=spec | {"sharedCounters": counters})] * bool(
        counters
    )
    return [node(name), manifest(API, "ResourceSlice", name, spec=spec | {"devices": devices}), *shared]


def wish(*more, constraints=(), **request):
    requests = [
        {"name": f"r{n}", "exactly": {"deviceClassName": "gpu"} | one} for n, one in enumerate((request, *more))
    ]
    return {"devices": {"requests": requests, "constraints": list(constraints)}}


def wanting(name, spec):
    claims = [{"name": "gpu", "resourceClaimName": name}]
    return [manifest(API, "ResourceClaim", name, spec=spec), pod(name, resourceClaims=claims)]


def trainer(replicas=1, **request):
    claims = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
    template = manifest(API, "ResourceClaimTemplate", "gpu", spec={"spec": wish(**request)})
    return [template, deployment("train", replicas, resourceClaims=claims)]


def rule(effect, **selector):
    spec = {"deviceSelector": selector, "taint": {"key": "faulty", "effect": effect}}
    return manifest("resource.k8s.io/v1beta2", "DeviceTaintRule", "faulty", spec=spec)


def devices_of(result):
    return [[device.rpartition("/")[2] for device in entry.devices] for entry in result.pods if not entry.deleted]


def test_a_request_policy_rounds_each_share_up():
    policy = {"default": "1Gi", "validRange": {"min": "1Gi", "step": "2Gi"}}
    card = {"allowMultipleAllocations": True, "capacity": {"memory": {"value": "10Gi", "requestPolicy": policy}}}
    pods = [
        wanting(f"p{n}", wish(capacity={"requests": {"memory": size}})) for n, size in enumerate(["2Gi", "4Gi", "2Gi"])
    ]
    cluster = moorage.Cluster([CLASS, cards("a", [card]), pods])
    assert devices_of(cluster.plan()) == [["gpu-0"], ["gpu-0"], []]
    results = [cluster.get(f"resourceclaim/p{n}")["status"]["allocation"]["devices"]["results"][0] for n in (0, 1)]
    assert [result["consumedCapacity"] for result in results] == [{"memory": "3Gi"}, {"memory": "5Gi"}]


def test_the_first_choice_of_a_list_scores_100_and_the_second_87():
    def model(name):
        selector = {"cel": {"expression": f'device.attributes["{DRIVER}"].model == "{name}"'}}
        return {"name": name, "deviceClassName": "gpu", "selectors": [selector]}

    nodes = [cards(name, [{"attributes": {"model": {"string": name}}}]) for name in ("new", "old")]
    spec = {"devices": {"requests": [{"name": "gpu", "firstAvailable": [model("new"), model("old")]}]}}
    scores = moorage.plan([CLASS, nodes, wanting("p", spec)], details=True).pod("p").scores
    assert {name: parts["DynamicResources"] // 2 for name, parts in scores.items()} == {"new": 100, "old": 87}


def test_a_template_gives_each_replica_a_claim_that_goes_with_it():
    cluster = moorage.Cluster([CLASS, cards("a", [{}, {}]), trainer(3)])
    assert devices_of(cluster.plan()) == [["gpu-0"], ["gpu-1"], []]
    assert len(cluster.scale("deploy/train", 1).objects("resourceclaims")) == 1
    assert cluster.scale("deploy/train", 2).plan().exit_status == 0


@pytest.mark.parametrize(
    ("effect", "tolerations", "evicted_at"),
    [
        ("NoSchedule", [], None),
        ("NoExecute", [], 0),
        ("NoExecute", [{"key": "faulty", "operator": "Exists", "effect": "NoExecute"}], None),
        ("NoExecute", [{"key": "faulty", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 90}], 90),
        ("NoExecute", [{"key": "faulty", "operator": "Exists"}], 0),
    ],
)
def test_a_rule_evicts_by_effect_and_toleration(effect, tolerations, evicted_at):
    sources = [CLASS, cards("a", [{}, {}]), trainer(tolerations=tolerations)]
    result = (
        moorage.Cluster(sources, feature_gates={"DRADeviceTaintRules": True}).apply(rule(effect, device="gpu-0")).plan()
    )
    assert [eviction.time for eviction in result.evictions][:1] == ([] if evicted_at is None else [evicted_at])
    assert result.device_taints[0].devices == [f"{DRIVER}/a/gpu-0"]
    assert not result.doubts


def test_a_rule_in_the_sources_turns_its_gate_on_unless_the_user_chose():
    sources = [CLASS, cards("a", [{}, {}]), rule("NoSchedule", device="gpu-0"), trainer()]
    result = moorage.plan(sources)
    assert devices_of(result) == [["gpu-1"]]
    assert "DRADeviceTaintRules was turned on" in result.notes[0]
    assert devices_of(moorage.plan(sources, feature_gates={"DRADeviceTaintRules": False})) == [["gpu-0"]]


def test_a_rule_that_is_applied_turns_its_gate_on_too():
    from moorage.changes import applying

    result = moorage.plan(
        [CLASS, cards("a", [{}, {}]), trainer()], changes=[applying(rule("NoExecute", device="gpu-0"))]
    )
    assert devices_of(result) == [["gpu-1"]]


def test_devices_serve_an_extended_resource_where_a_node_has_none():
    served = manifest(API, "DeviceClass", "gpu", spec={"extendedResourceName": "example.com/gpu"})
    pods = [pod(f"p{n}", containers=[container(limits={"example.com/gpu": 2})]) for n in range(3)]
    result = moorage.plan([served, cards("dra", [{}] * 3), node("classic", room={"example.com/gpu": "2"}), pods])
    assert sorted((entry.node, len(entry.devices)) for entry in result.pods) == [("", 0), ("classic", 0), ("dra", 2)]
    assert "1 Insufficient example.com/gpu, 1 cannot allocate all claims" in result.pod("p2").message


def test_binding_conditions_are_beyond_us():
    slow = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"]}
    result = moorage.plan([CLASS, cards("a", [slow, {}]), wanting("p", wish())])
    assert (result.exit_status, result.doubts[0].message) == (3, "it is bound only once its driver reports Attached")


def test_a_search_that_is_too_hard_is_reported():
    def drawing(n):
        counters = {f"c{k}": {"value": "1"} for k in (n % 31, (n * 7 + 1 + n // 31) % 31)}
        return {"consumesCounters": [{"counterSet": "ring", "counters": counters}]}

    counters = [{"name": "ring", "counters": {f"c{k}": {"value": "1"} for k in range(31)}}]
    result = moorage.plan([CLASS, cards("a", [drawing(n) for n in range(62)], counters), wanting("p", wish(count=17))])
    assert "timed out trying to allocate devices" in result.pod("p").message
    assert "given up" in result.doubts[0].message


@pytest.mark.parametrize("seed", range(25))
def test_nothing_is_ever_over_allocated(seed):
    rng = random.Random(seed)

    def device():
        draws = [{"counterSet": "card", "counters": {"slices": {"value": str(rng.randint(1, 4))}}}]
        shared = {"allowMultipleAllocations": True} if rng.random() < 0.4 else {}
        return (
            {"capacity": {"memory": {"value": "8"}}}
            | shared
            | ({"consumesCounters": draws} if rng.random() < 0.5 else {})
        )

    def request():
        return {"count": rng.randint(1, 2), "capacity": {"requests": {"memory": str(rng.randint(1, 8))}}}

    layout = {name: [device() for _ in range(6)] for name in "abc"}
    nodes = [
        cards(name, devices, [{"name": "card", "counters": {"slices": {"value": "7"}}}])
        for name, devices in layout.items()
    ]
    pods = [wanting(f"p{n}", wish(*[request()] * rng.randint(0, 1), **request())) for n in range(16)]
    cluster = moorage.Cluster([CLASS, nodes, pods])
    for name in rng.sample(range(16), 4):
        cluster.delete(f"pod/p{name}")
        used = collections.Counter()
        for claim in cluster.objects("resourceclaims"):
            for result in claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", ()):
                used[result["pool"], int(result["device"][4:])] += quantity(
                    result.get("consumedCapacity", {}).get("memory", 8)
                ).value
        assert used and max(used.values()) <= 8
        drawn = collections.Counter()
        for pool, number in used:
            for draw in layout[pool][number].get("consumesCounters", ()):
                drawn[pool] += int(draw["counters"]["slices"]["value"])
        assert max(drawn.values(), default=0) <= 7


def test_a_plan_without_cel_does_not_import_it():
    script = "import moorage, sys; moorage.plan('examples/surprises/sidecar-stacks-on-init.yaml'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in modules
    assert not {"cel_expr_python", "aiohttp", "rich", "kubernetes", "highspy"} & set(modules)
