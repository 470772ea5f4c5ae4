"""/healthz, /readyz and /metrics, under the names that kube-scheduler's dashboards and alerts use."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from moorage.live.events import Recorder
from moorage.live.logs import log
from moorage.model.errors import InputError, Problem
from moorage.scheduler import Scheduler

DEFAULT_ADDRESS = "127.0.0.1", 10251


def _doubling(start: float, count: int) -> list[float]:
    return [start * 2**step for step in range(count)]


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, registry=registry)

        def histogram(name: str, text: str, buckets: list[float], *labels: str) -> Histogram:
            return Histogram(f"scheduler_{name}", text, labels, buckets=buckets, registry=registry)

        seconds, by_result = _doubling(0.001, 15), ("result", "profile")
        attempts = counter("scheduler_schedule_attempts_total", "Attempts to place a pod.", *by_result)
        durations = histogram("scheduling_attempt_duration_seconds", "Deciding and binding.", seconds, *by_result)
        waits = histogram(
            "pod_scheduling_sli_duration_seconds", "From first attempt to bind.", _doubling(0.01, 20), "attempts"
        )
        self._attempt = cache(lambda *labels: (attempts.labels(*labels), durations.labels(*labels)))
        self._wait = cache(waits.labels)
        self._tries = histogram("pod_scheduling_attempts", "Attempts until a pod was bound.", _doubling(1, 5))
        self.algorithm = histogram("scheduling_algorithm_duration_seconds", "Deciding alone.", seconds)
        self.victims = histogram("preemption_victims", "Victims of one preemption.", _doubling(1, 7))
        self.preemptions = counter("scheduler_preemption_attempts_total", "Preemptions that were begun.")
        self._pending = gauge("scheduler_pending_pods", "Pods that wait, by queue.", "queue")
        self._cache_size = gauge("scheduler_cache_size", "Objects in the scheduler's copy of the cluster.", "type")
        self.leading = gauge("leader_election_master_status", "1 while this replica holds the lease.", "name")
        self._dropped_events = gauge("moorage_dropped_events", "Events that could not be recorded in this term.")
        self.shadow = counter("moorage_shadow_verdicts_total", "The other scheduler's decisions.", "verdict")

    def follow(self, scheduler: Scheduler, recorder: Recorder) -> None:
        """These are read when someone asks."""
        queue, table = scheduler.queue, scheduler.table

        def gated() -> int:
            return list(queue.parked.values()).count(0)

        self._pending.labels("active").set_function(queue.__len__)
        self._pending.labels("backoff").set_function(queue.backing_off.__len__)
        self._pending.labels("unschedulable").set_function(lambda: len(queue.parked) - gated())
        self._pending.labels("gated").set_function(gated)
        self._cache_size.labels("nodes").set_function(lambda: table.count)
        self._cache_size.labels("pods").set_function(lambda: len(table.placed))
        self._dropped_events.set_function(lambda: recorder.dropped)

    def end_term(self) -> None:
        """Or a replica that stands by would report, and keep in memory, the cluster as it last saw it."""
        self._pending.clear()
        self._cache_size.clear()

    def attempted(self, result: str, profile: str, seconds: float) -> None:
        count, duration = self._attempt(result, profile)
        count.inc()
        duration.observe(seconds)

    def bound(self, attempts: int, seconds: float) -> None:
        self._tries.observe(attempts)
        self._wait(str(attempts) if attempts < 15 else "15+").observe(seconds)


@asynccontextmanager
async def serving(
    address: tuple[str, int] | None, metrics: Metrics, unreadiness: Callable[[], str]
) -> AsyncIterator[None]:
    """An address that was asked for must be free. The default one need not be: several schedulers may share a host."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readiness(_: web.Request) -> web.Response:
        why = unreadiness()
        return web.Response(status=503, text=f"not ready: {why}") if why else web.Response(text="ok")

    async def figures(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    routes = {"/healthz": alive, "/livez": alive, "/readyz": readiness, "/metrics": figures}
    app.add_routes([web.get(path, handler) for path, handler in routes.items()])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    host, port = address or DEFAULT_ADDRESS
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            if address:
                problem = f"cannot listen on {host}:{port}: {error.strerror}"
                raise InputError(Problem(problem=problem, fix="choose another --health-address")) from None
            await web.TCPSite(runner, host, 0).start()
        log.info("serving health and metrics", address=f"{host}:{runner.addresses[0][1]}")
        yield
    finally:
        await runner.cleanup()
