import random
from itertools import product

import pytest
from builders import (
    ZONE,
    apart_from,
    container,
    deployment,
    gpu_claimant,
    gpus,
    manifest,
    node,
    pod,
    pod_spec,
    priority_class,
    quota,
    spread,
    workload,
)  # fmt: skip

import moorage
from moorage import report
from moorage.engine.changes import AddNodes

THREE = [node(zone, zone=zone) for zone in "abc"]
JOB = manifest("batch/v1", "Job", "web", spec={"template": {"spec": pod_spec("1", restartPolicy="Never")}})
COUNTS = {
    "by CPU": ([deployment("web", 2, "1")], "deploy/web", 10, 10, "nodes"),
    "totals are not divided": ([deployment("web", 0, "1500m")], "deploy/web", 6, 6, "nodes"),
    "DaemonSets take their share": (
        [deployment("web", 0, "1"), workload("DaemonSet", "logs", "100m")], "deploy/web", 9, 9, "nodes"
    ),
    "anti-affinity": ([deployment("web", 1, affinity=apart_from("web", ZONE))], "deploy/web", 2, 2, "nodes"),
    "spread is not proved a maximum": (
        [pod("big", "3", nodeName="c"), deployment("web", 0, "1", topologySpreadConstraints=[spread("web")])],
        "deploy/web", 5, 9, "nodes",
    ),
    "already Pending": ([deployment("web", 13, "1")], "deploy/web", 0, 0, "nodes"),
    "quota": ([deployment("web", 2, "1"), quota(pods="5")], "deploy/web", 3, None, "quota"),
    "a StatefulSet": ([workload("StatefulSet", "web", "2")], "sts/web", 5, 5, "nodes"),
    "a Job": ([JOB], "job/web", 11, 11, "nodes"),
    "a bare pod": ([pod("web", "2")], "pod/web", 5, 5, "nodes"),
    "a size": ([], "500mcpu,3Gi", 6, 6, "nodes"),
    "a size under a quota": ([quota(pods="4")], "1cpu", 4, None, "quota"),
    "devices": ([gpus("a", 4), *gpu_claimant("web", 1)], "deploy/web", 3, 119, "nodes"),
    "a pod stands for its workload": ([workload("StatefulSet", "web", "2")], "pod/web-0", 5, 5, "nodes"),
}  # fmt: skip


@pytest.mark.parametrize(("objects", "of", "fits", "at_most", "by"), COUNTS.values(), ids=COUNTS)
def test_how_many_more(objects, of, fits, at_most, by):
    room = moorage.capacity(THREE + objects, of).rooms[0]

    assert (room.fits, room.at_most, room.stop.by) == (fits, at_most, by)


def test_quota_is_told_apart_from_the_nodes():
    room = moorage.capacity([*THREE, deployment("web", 2, "1"), quota(pods="5")], "deploy/web").rooms[0]

    assert room.without_quota == 10
    assert "exceeded quota: compute" in room.stop.message


def test_preempting_is_told_apart_from_fitting():
    urgent = [priority_class("high", 10), deployment("web", 0, "1", priorityClassName="high")]
    room = moorage.capacity([*THREE, deployment("batch", 3, "3"), *urgent], "deploy/web").rooms[0]

    assert (room.fits, room.by_preempting, room.victims) == (3, 12, {"Deployment default/batch": 3})


def test_a_mix_with_each_zone_lost():
    cluster = [*THREE, node("d", "8", zone="c"), deployment("api", 0, "500m"), deployment("worker", 0, "500m")]
    result = moorage.capacity(cluster, {"deploy/api": 3, "deploy/worker": 1}, zone_loss=True, need=5)

    assert [(room.when, room.fits) for room in result.rooms] == [
        ("now", 10), ("zone a lost", 8), ("zone b lost", 8), ("zone c lost", 4),
    ]  # fmt: skip
    assert [finding.message for finding in result.failures()] == ["4 more fit, and 5 are needed"]


def test_room_is_left_for_a_surge():
    assert moorage.capacity([*THREE, deployment("web", 2, "1")], "deploy/web").rooms[0].with_surge == 7


def test_the_count_ends_at_its_limit():
    room = moorage.capacity(THREE, "1mcpu", up_to=50).rooms[0]

    assert (room.fits, room.stop) == (50, None)


def test_the_device_selector_that_fails_is_named():
    picky = gpu_claimant("web", 0, selectors=[{"cel": {"expression": 'device.driver == "other"'}}])
    stop = moorage.capacity([node("a"), gpus("a", 2), *picky], "deploy/web").rooms[0].stop

    assert 'device.driver == "other"' in stop.blockers[0].example


@pytest.mark.parametrize("seed", range(12))
def test_the_count_is_placed_and_the_bound_is_never_beaten(seed):
    rng = random.Random(seed)
    rooms = [(rng.randint(2, 9), rng.randint(2, 9)) for _ in range(3)]
    sizes = [(rng.randint(1, 3), rng.randint(1, 3)) for _ in "xy"]

    def cluster(units):
        apps = (
            deployment(name, units, str(cpu), f"{memory}Gi") for name, (cpu, memory) in zip("xy", sizes, strict=True)
        )
        return [*(node(f"n{n}", str(cpu), f"{memory}Gi") for n, (cpu, memory) in enumerate(rooms)), *apps]

    def loads(room):
        pairs = product(range(10), repeat=2)
        return [(x, y) for x, y in pairs if all(x * sizes[0][r] + y * sizes[1][r] <= room[r] for r in (0, 1))]

    best = max(min(map(sum, zip(*choice, strict=True))) for choice in product(*map(loads, rooms)))
    room = moorage.capacity(cluster(0), ["deploy/x", "deploy/y"]).rooms[0]

    assert room.fits <= best <= room.at_most
    assert room.fits == room.at_most or room.across_ties[0] <= room.fits <= room.across_ties[1] <= best


def test_what_is_stranded():
    trainer = container(requests={"cpu": "3", "memory": "1Gi"}, limits={"nvidia.com/gpu": "1"})
    cluster = [node("g", room={"nvidia.com/gpu": "4"}, labels={"pool": "gpu"}), pod("train", containers=[trainer])]
    cluster += [node("d", labels={"pool": "dra"}, cpu="150m"), gpus("d", 3), *gpu_claimant("infer", 1)]
    uses = {(use.pool, use.resource): (use.requested, use.stranded) for use in moorage.capacity(cluster).pools}

    assert uses["gpu", "nvidia.com/gpu"] == (1, 3)
    assert uses["gpu", "cpu"] == (3000, 1000)
    assert uses["dra", "gpu.example.com"] == (1, 2)


SMALL, LARGE = "4cpu,16Gi", "16cpu,64Gi"
TOLERANT = {"nodeSelector": {"pool": "x"}, "tolerations": [{"key": "x", "operator": "Exists"}]}
PURCHASES = {
    "a mix of shapes": ([deployment("web", 20, "1")], {SMALL: 1, LARGE: 3}, {SMALL: 1, LARGE: 1}),
    "pods are not split": ([deployment("web", 5, "2500m")], {SMALL: 1, LARGE: 4.5}, {LARGE: 1}),
    "DaemonSets are subtracted": (
        [deployment("web", 12, "1"), workload("DaemonSet", "logs", "500m")], {SMALL: 1}, {SMALL: 4}
    ),
    "one to a node": ([deployment("web", 5, "1", affinity=apart_from("web"))], {SMALL: 1, LARGE: 2}, {SMALL: 5}),
    "labels and taints": (
        [deployment("web", 2, "1"), deployment("special", 1, "1", **TOLERANT)],
        {SMALL: 1, f"{LARGE},pool=x,x:NoSchedule": 5}, {SMALL: 1, f"{LARGE},pool=x,x:NoSchedule": 1},
    ),
    "a StatefulSet's later pods": (
        [workload("StatefulSet", "db", "3", fields={"replicas": 5})], {SMALL: 1, LARGE: 4}, {LARGE: 1}
    ),
    "only what is lacking": ([*THREE, deployment("web", 14, "1")], {"like:a": 1}, {"like:a": 1}),
    "nothing is lacking": ([*THREE, deployment("web", 1, "1")], {SMALL: 1}, {}),
}  # fmt: skip


@pytest.mark.parametrize(("objects", "prices", "lots"), PURCHASES.values(), ids=PURCHASES)
def test_the_cheapest_nodes(objects, prices, lots):
    result = moorage.capacity(objects, buy=prices)

    assert {lot.shape: lot.count for lot in result.purchase.lots} == lots
    assert result.purchase.floor == pytest.approx(result.purchase.price)
    assert result.exit_status == 0


@pytest.mark.parametrize(
    ("objects", "prices", "lots"),
    [
        ([deployment("web", 3, affinity=apart_from("web", ZONE))], {f"{SMALL},3zones": 1}, [3]),
        ([*THREE, gpus("a", 2), *gpu_claimant("web", 7)], {SMALL: 1, "like:a": 9}, [3]),
    ],
    ids=["zones", "devices"],
)
def test_the_engine_corrects_what_the_solver_cannot_see(objects, prices, lots):
    purchase = moorage.capacity(objects, buy=prices).purchase

    assert ([lot.count for lot in purchase.lots], purchase.unplaced) == (lots, [])


def test_a_pod_that_no_node_helps_fails_the_run():
    result = moorage.capacity([deployment("web", 2, "1"), deployment("huge", 1, "64")], buy={SMALL: 1})

    assert [lot.count for lot in result.purchase.lots] == [1]
    assert [finding.subject for finding in result.failures()] == ["Deployment default/huge"]


@pytest.mark.parametrize("seed", range(8))
def test_what_is_bought_places_everything(seed):
    rng = random.Random(seed)
    apps = [
        deployment(f"app-{n}", rng.randint(1, 9), f"{rng.randint(1, 35)}00m", f"{rng.randint(1, 12)}Gi")
        for n in range(5)
    ]
    purchase = moorage.capacity(apps, buy={SMALL: 1, "8cpu,16Gi": 1.6, LARGE: 3.8}).purchase
    cluster = moorage.Cluster(apps).play(bought([f"{lot.count}x{lot.shape}" for lot in purchase.lots]))

    assert all(cluster.placements().values())
    assert purchase.floor <= purchase.price


def bought(shapes):
    nodes = moorage.Cluster(nodes=shapes).engine.store.nodes()
    return AddNodes(tuple(nodes))


@pytest.mark.parametrize(
    "arguments",
    [
        *({"of": of} for of in ("deploy/none", "ds/logs", "deploy/web=0", "lots", "0cpu", "1.2.3cpu")),
        {"of": ["deploy/web", "deployment/web"]}, {"zone_loss": True}, {"buy": {SMALL: 0}}, {"buy": {"large": 1}},
        {"buy": {SMALL: float("nan")}}, {"buy": {"like:none": 1}},
    ],
    ids=str,
)  # fmt: skip
def test_bad_arguments(arguments):
    with pytest.raises(moorage.InputError):
        moorage.capacity([*THREE, deployment("web", 1), workload("DaemonSet", "logs")], **arguments)


@pytest.mark.parametrize(
    ("most", "verdict"),
    [("5", "Admission refuses 35 pods, which"), ("16", "Buy 1 node for 1. Admission refuses 24 pods, which")],
)
def test_pods_that_a_quota_refuses_are_counted_in_the_verdict(most, verdict):
    cluster = moorage.Cluster([*THREE, quota(pods=most), deployment("web", 40, "1")])
    result = moorage.capacity(cluster, buy={SMALL: 1})

    assert report.render(result, "text").startswith(verdict)
    assert [finding.fix.partition("--delete ")[2] for finding in result.failures()] == ["quota/default/compute"]
    assert moorage.capacity(cluster.delete("quota/default/compute"), buy={SMALL: 1}).purchase.price == 7


@pytest.mark.parametrize(
    ("asked", "rows"),
    [
        ({}, [",3,cpu,12.0,12.0,0.0,0.0", f",3,memory,{24 * 2**30},0,{24 * 2**30},"]),
        ({"of": "1Gi"}, ["now,24,nodes,,,24,,,"]),
        ({"buy": {SMALL: 0.1}}, ['"4cpu,16Gi",3,0.1,0.3']),
    ],
    ids=str,
)
def test_csv_is_one_table_of_plain_numbers(asked, rows):
    result = moorage.capacity([*THREE, deployment("web", 24, "1")], **asked)

    assert report.render(result, "csv").splitlines()[1:] == rows
