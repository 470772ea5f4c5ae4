"""Random changes to a random cluster, checked after every step of the clock."""

from collections import Counter
from random import Random

import pytest
from builders import REQUIRED, ZONE, apart_from, budget, deployment, near, node, priority_class, spread
from playing import daemon_set, job, next_version, rolling, scripted, stateful_set

from moorage import Assumptions, Cluster
from moorage.answers.flags import applying
from moorage.engine import changes
from moorage.model.effects import Bind, Evict

APPS = ("a", "b", "c", "d")


def random_workload(random, app):
    rules = [
        {},
        {"affinity": apart_from(app)},
        {"affinity": apart_from(random.choice(APPS), ZONE)},
        {"affinity": {"podAffinity": {REQUIRED: [near(random.choice(APPS), ZONE)]}}},
        {"topologySpreadConstraints": [spread(app)]},
        {"priorityClassName": "high"},
    ]
    cpu, spec, replicas = f"{random.randint(1, 8) * 250}m", random.choice(rules), random.randint(1, 6)
    if app == "d":
        return stateful_set(app, replicas, cpu, {"podManagementPolicy": "Parallel"}, **spec)
    strategy = random.choice([rolling(), rolling(maxSurge=0, maxUnavailable=1), {"type": "Recreate"}])
    made = deployment(app, replicas, cpu, fields={"strategy": strategy}, **spec)
    return scripted(made, usage="memory=1Gi..5Gi,over=9m") if random.random() < 0.15 else made


def random_change(random, turn):
    name, app = f"n{random.randrange(6)}", random.choice(APPS)
    nodes = random.choice([name, name, f"{ZONE}={random.randrange(3)}"])
    return random.choice(
        [
            changes.Drain(nodes, at_a_time=random.randint(1, 2)),
            changes.Drain(name),
            changes.Uncordon(ZONE),
            changes.Fail(nodes),
            changes.Restore(ZONE),
            changes.Taint(name, f"x:{random.choice(['NoSchedule', 'NoExecute'])}"),
            changes.Label(name, f"rack={random.randrange(2)}"),
            changes.Scale(f"{'sts' if app == 'd' else 'deploy'}/{app}", random.randint(0, 8)),
            changes.AddNodes(like=name),
            applying(next_version(random_workload(random, app), turn)),
            applying(next_version(daemon_set("agent", "100m"), turn)),
            applying(scripted(job(f"job{turn}", "1", {"completions": 4, "parallelism": 2}), runs_for="1m")),
        ]
    )


class Referee:
    """It sees each batch of changes, and counts for itself."""

    def __init__(self, engine, floors):
        self.engine, self.floors, self.seen, self.evictions = engine, floors, len(engine.steps), 0

    def __call__(self, _):
        store, used = self.engine.store, Counter()
        for pod in store.pods():
            used[pod.node] += 0 if pod.finished else pod.demand.requests.get("cpu", 0)
        assert all(used[one.name] <= one.allocatable["cpu"] for one in store.nodes())
        steps, self.seen = self.engine.steps[self.seen :], len(self.engine.steps)
        for evicted in [step.action.pod for step in steps if isinstance(step.action, Evict) and step.action.pod.ready]:
            app, self.evictions = evicted.labels["app"], self.evictions + 1
            healthy = [pod for pod in store.pods() if pod.labels["app"] == app and pod.ready and pod.deleted is None]
            assert len(healthy) >= self.floors.get(app, 0)


def check(engine):
    engine.scheduler.check()
    if engine.scheduler.queue.parked:  # none of them has missed its chance
        twin = engine.fork()
        twin.scheduler.retry_all()
        assert not any(isinstance(decision, Bind) for decision in twin.scheduler.decide())


def play(seed):
    random = Random(seed)
    floors = {app: random.randint(1, 3) for app in APPS[1:]}
    objects = [node(f"n{n}", zone=str(n % 3), labels={"pool": "main"}) for n in range(6)]
    objects += [
        priority_class("high", 100),
        daemon_set("agent", "100m"),
        *(random_workload(random, app) for app in APPS),
    ]
    cluster = Cluster(
        [*objects, *(budget(app, minAvailable=floor) for app, floor in floors.items())],
        assumptions=Assumptions(autoscale=seed % 4 == 0),
    )
    referee = Referee(cluster.engine, floors)
    cluster.engine.observers.append(referee)
    for turn in range(2, 10):
        cluster.begin(random_change(random, turn))
        for _ in range(random.choice([2, 200])):
            check(cluster.engine)
            if not cluster.step():
                break
        if cluster.engine.store.all("Drain.internal.moorage") or random.random() < 0.5:
            changes.play_out(cluster.engine)
    check(cluster.engine)
    return cluster, referee


@pytest.mark.parametrize("seed", range(40))
def test_no_node_is_overfilled_no_budget_broken_and_the_arrays_stay_true(seed):
    assert not play(seed)[0].plan().doubts


def test_the_same_seed_gives_the_same_story():
    assert play(1)[0].plan().to_dict() == play(1)[0].plan().to_dict()


def test_the_referee_has_evictions_to_judge():
    assert sum(play(seed)[1].evictions for seed in range(10)) > 10
