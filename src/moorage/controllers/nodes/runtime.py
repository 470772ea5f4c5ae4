"""What a node's pods do once they run: they use, end, are killed, restart and are evicted.

Use moves in straight lines, so the next moment at which something happens is found by bisection, not by ticking.
"""

from bisect import bisect_left
from collections.abc import Iterator
from math import ceil

from moorage.controllers import Effects
from moorage.controllers.memos import forget, recall, remember
from moorage.controllers.nodes import containers, pressure
from moorage.controllers.nodes.kubelet import is_scripted, is_silent
from moorage.controllers.nodes.memos import TENDED
from moorage.controllers.nodes.resizing import grant
from moorage.controllers.nodes.script import DISK
from moorage.controllers.nodes.turning_away import is_critical, is_repeat, turn_away
from moorage.controllers.nodes.usage import Tenant, share_cpu, tenants_of, total
from moorage.model.effects import Event, WakeAt, Write
from moorage.model.errors import Doubt
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.quantity import spell
from moorage.model.running import KILLED
from moorage.store import World

_FIRST_DELAY, _LONGEST_DELAY, _FORGIVEN_AFTER = 10, 300, 600
# After so many restarts a plan stops waiting for more. A Job is given time to reach its usual backoffLimit.
_RESTARTS_SHOWN, _RESTARTS_SHOWN_IN_JOBS = 3, 10


def tend(world: World, name: str) -> Effects:
    """Do what is due. Its writes wake `tend_and_wait`."""
    if (node := world.store.node(name)) is None:
        yield from forget(world, (TENDED, "", name))
    elif not is_silent(world, name):
        yield from _Round(world, node).play()


def tend_and_wait(world: World, name: str) -> Effects:
    yield from tend(world, name)
    if (node := world.store.node(name)) is not None and not is_silent(world, name):
        yield from _Round(world, node).wake_ups()


class _Round:
    def __init__(self, world: World, node: Node) -> None:
        self.world, self.node, self.now = world, node, world.now
        known = recall(world, (TENDED, "", node.name))
        self.tenants = tenants_of(world, node.name)
        uids = {tenant.pod.uid for tenant in self.tenants}
        # For "uid/container": when it is to restart, or None while it runs; and the delay after its next end.
        self.back_offs = {key: row for key, row in known.get("back_offs", {}).items() if key.partition("/")[0] in uids}
        self.throttled: list[str] = [uid for uid in known.get("throttled", ()) if uid in uids]
        self.pressed: dict[str, tuple[float, bool]] = dict(known.get("pressed", {}))  # until when, and whether idly
        self.resizing: list[str] = known.get("resizing", [])

    def play(self) -> Effects:
        world, key = self.world, (TENDED, "", self.node.name)
        if self.resizing:
            self.resizing = yield from grant(world, self.node, self.resizing)
            self.tenants = tenants_of(world, self.node.name)
        for place in range(len(self.tenants)):
            while self.tenants[place].pod.active and (step := self._next_step(self.tenants[place])):
                yield from step
                pod = self.tenants[place].pod
                self.tenants[place] = Tenant(world, world.store.pod(pod.key) or pod)
        self.tenants = [tenant for tenant in self.tenants if not tenant.pod.finished]
        for resource in pressure.CONDITIONS:
            yield from self._relieve(resource)
        for pod, message in self._throttles(self.now).items():
            self.throttled.append(pod.uid)
            yield Event(pod, "CPUThrottled", message, warning=True)
        for tenant in self.tenants:
            if tenant.script.fault:
                yield Doubt(tenant.pod.title, f"its moorage/ annotations were ignored: {tenant.script.fault}")
        if self.pressed or self.resizing or any(tenant.appetite or is_scripted(tenant.pod) for tenant in self.tenants):
            state = {"back_offs": self.back_offs, "throttled": self.throttled, "pressed": self.pressed}
            yield from remember(world, key, resizing=self.resizing, **state)
        else:
            yield from forget(world, key)

    def _next_step(self, tenant: Tenant) -> Effects | None:
        pod, now, script = tenant.pod, self.now, tenant.script
        if (deadline := _deadline(pod)) is not None and deadline <= now:
            message = "Pod was active on the node longer than the specified deadline"
            return turn_away(self.world, pod, "DeadlineExceeded", message)
        for name, due in self._restarts(tenant):
            if due <= now:
                return self._restart(pod, name)
        for name in tenant.beyond_limit("memory", now):
            return self._exit(tenant, name, KILLED, "OOMKilled")
        for name in [] if is_critical(pod) else tenant.beyond_limit(DISK, now):
            limit = spell(DISK, tenant.limits[name][DISK])
            return turn_away(
                self.world, pod, "Evicted", f'Container {name} exceeded its local ephemeral storage limit "{limit}". '
            )
        return next((self._exit(tenant, name, script.exit_code, "") for name, due in _ends(tenant) if due <= now), None)

    def _restarts(self, tenant: Tenant) -> Iterator[tuple[str, float]]:
        for name in tenant.limits if self.back_offs else ():
            if (due := self.back_offs.get(f"{tenant.pod.uid}/{name}", [None])[0]) is not None:
                yield name, due

    def _restart(self, pod: Pod, name: str) -> Effects:
        key = f"{pod.uid}/{name}"
        self.back_offs[key] = (None, self.back_offs[key][1])
        yield Write(containers.restarted(pod, name, self.now))

    def _exit(self, tenant: Tenant, name: str, exit_code: int, reason: str) -> Effects:
        pod, key, delay = tenant.pod, f"{tenant.pod.uid}/{name}", None
        if reason:
            limit = spell("memory", tenant.limits[name]["memory"])
            yield Event(pod, reason, f"Container {name} was killed at its memory limit of {limit}", warning=True)
        elif exit_code:
            yield Event(pod, "Error", f"Container {name} exited with code {exit_code}", warning=True)
        if containers.restarts(pod, name, exit_code):
            forgiven = key not in self.back_offs or self.now - tenant.started[name] > _FORGIVEN_AFTER
            delay = 0 if forgiven else self.back_offs[key][1]
            self.back_offs[key] = (self.now + delay, min(max(2 * delay, _FIRST_DELAY), _LONGEST_DELAY))
            if delay:
                message = f"Back-off restarting failed container {name} in pod {containers.spelled(pod)}"
                yield Event(pod, "BackOff", message, warning=True)
        yield Write(containers.exited(pod, name, self.now, exit_code, reason, delay))

    def _relieve(self, resource: str) -> Effects:
        world, now, kind = self.world, self.now, pressure.CONDITIONS[resource]
        while beyond := pressure.excess(self.node, self.tenants, resource, now):
            victim = pressure.first_to_go(self.tenants, resource, now)
            self.pressed[kind] = (now + pressure.LINGERS, victim is None or is_repeat(world, victim.pod))
            yield from pressure.report(world, self.node.name, kind, pressed=True)
            if victim is None:
                return
            message = pressure.eviction_message(victim, resource, beyond, now)
            yield from turn_away(world, victim.pod, "Evicted", message, disrupts=True)
            self.tenants.remove(victim)
        if kind in self.pressed and self.pressed[kind][0] <= now:
            del self.pressed[kind]
            yield from pressure.report(world, self.node.name, kind, pressed=False)

    def _throttles(self, at: float) -> dict[Pod, str]:
        """The pods that get less CPU than they want, and have not been told."""
        users = [tenant for tenant in self.tenants if tenant.appetite]
        capped = {tenant.pod: total(tenant.uses(at), "cpu") for tenant in users}
        shares, found = share_cpu(capped, self.node.allocatable.get("cpu")), {}
        for tenant in users:
            pod, wanted = tenant.pod, total(tenant.wants(at), "cpu")
            if shares[pod] < wanted and pod.uid not in self.throttled:
                why = "the node's CPU is shared by requests" if shares[pod] < capped[pod] else "that is its limit"
                found[pod] = f"Pod wants {spell('cpu', wanted)} CPU and gets {spell('cpu', shares[pod])}: {why}"
        return found

    def wake_ups(self) -> Iterator[WakeAt]:
        yield from (WakeAt(until, idle) for until, idle in self.pressed.values())
        ramp_ends: list[tuple[float, bool]] = []
        for tenant in self.tenants:
            if not tenant.pod.active:
                continue
            idle = self._recurs(tenant.pod)
            yield from (WakeAt(due, idle) for _, due in (*self._restarts(tenant), *_ends(tenant)))
            ramp_ends += [(end, idle) for end in tenant.ramp_ends() if end > self.now]
            if (deadline := _deadline(tenant.pod)) is not None:
                yield WakeAt(deadline, idle=True)  # or a plan would fail every pod that has one and just runs
        if ramp_ends:
            moments = range(int(self.now) + 1, ceil(min(ramp_ends)[0]) + 1)
            first = bisect_left(moments, True, hi=len(moments) - 1, key=self._is_eventful)
            yield WakeAt(moments[first], all(idle for _, idle in ramp_ends))

    def _recurs(self, pod: Pod) -> bool:
        shown = _RESTARTS_SHOWN_IN_JOBS if pod.shape.spec.get("restartPolicy") == "OnFailure" else _RESTARTS_SHOWN
        return pod.restarts >= shown or is_repeat(self.world, pod)

    def _is_eventful(self, at: float) -> bool:
        active = [tenant for tenant in self.tenants if tenant.pod.active]
        return bool(
            self._throttles(at)
            or any(tenant.beyond_limit("memory", at) for tenant in active)
            or any(tenant.beyond_limit(DISK, at) for tenant in active if not is_critical(tenant.pod))
            or any(
                pressure.excess(self.node, self.tenants, resource, at)
                and pressure.first_to_go(self.tenants, resource, at)
                for resource in pressure.CONDITIONS
            )
        )


def _deadline(pod: Pod) -> float | None:
    limit = pod.shape.spec.get("activeDeadlineSeconds")
    return None if limit is None or pod.started is None else pod.started + limit


def _ends(tenant: Tenant) -> Iterator[tuple[str, float]]:
    if (runs_for := tenant.script.runs_for) is not None:
        names = [container["name"] for container in tenant.pod.shape.spec["containers"]]
        yield from ((name, tenant.started[name] + runs_for) for name in names if name in tenant.started)
