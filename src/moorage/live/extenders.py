"""HTTP extenders: web services that filter and score after every plugin, and may bind."""

import asyncio
import ssl
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import aiohttp
import numpy as np
from msgspec import DecodeError, Struct, convert, field, json

from moorage.live.logs import log
from moorage.model.node import Node
from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.model.timestamps import duration
from moorage.scheduler.arrays import Mask, Numbers
from moorage.scheduler.plugin import Context, Feasible, Plugin, Refused, Rule, SchedulerError
from moorage.scheduler.profile import PluginFactory
from moorage.scheduler.view import View

T = TypeVar("T")
_SCORE_SCALE = 10  # an extender scores from 0 to 10
_Verdict = tuple[str, bool] | None  # why a node is refused and whether preemption may help; None if it passes


class _Managed(Struct, rename="camel"):
    name: str
    ignored_by_scheduler: bool = False


class _Tls(Struct, rename="camel", forbid_unknown_fields=True):
    insecure: bool = False
    server_name: str | None = None
    ca_file: str | None = None
    ca_data: bytes = b""
    cert_file: str | None = None
    key_file: str | None = None


class _Outcome(Struct):
    error: str | None = None


class _Filtered(_Outcome):
    nodes: RawObject | None = None
    nodenames: list[str] | None = None
    failednodes: dict[str, str] | None = None
    failedandunresolvablenodes: dict[str, str] | None = None


class _Priority(Struct):
    host: str
    score: int = 0


class Extender(Struct, rename="camel", forbid_unknown_fields=True, dict=True):
    """One entry of the configuration's `extenders`."""

    url_prefix: str
    filter_verb: str = ""
    prioritize_verb: str = ""
    bind_verb: str = ""
    preempt_verb: str = ""
    weight: int = 0
    enable_https: bool = field(default=False, name="enableHTTPS")
    tls_config: _Tls = field(default_factory=_Tls)
    http_timeout: str = "5s"
    node_cache_capable: bool = False
    managed_resources: list[_Managed] = []
    ignorable: bool = False

    def __post_init__(self) -> None:
        if not self.url_prefix.startswith(("http://", "https://")):
            raise ValueError("urlPrefix must start with http:// or https://")
        if self.preempt_verb:
            raise ValueError("preemptVerb is not supported: moorage would take victims without asking the extender")
        if self.prioritize_verb and self.weight <= 0:
            raise ValueError("an extender with a prioritizeVerb needs a positive weight")
        try:
            _ = self._request_options
        except OSError as error:
            raise ValueError(f"tlsConfig cannot be loaded: {error}") from None

    @property
    def ignored_resources(self) -> list[str]:
        return [resource.name for resource in self.managed_resources if resource.ignored_by_scheduler]

    def cares_for(self, pod: Pod) -> bool:
        return not self.managed_resources or any(one.name in pod.demand.requests for one in self.managed_resources)

    async def filter(self, pod: Pod, nodes: Sequence[Node]) -> dict[str, _Verdict]:
        """The nodes that it refuses."""
        reply = await self._ask(self.filter_verb, self._arguments(pod, nodes), _Filtered)
        if self.node_cache_capable and reply.nodenames is not None:
            passing = set(reply.nodenames)
        else:
            try:
                passing = {item["metadata"]["name"] for item in (reply.nodes or {}).get("items") or ()}
            except (KeyError, TypeError):
                raise SchedulerError(f"the extender at {self.url_prefix} returned a node without a name") from None
        said = {name: (why, True) for name, why in (reply.failednodes or {}).items()}
        said |= {name: (why, False) for name, why in (reply.failedandunresolvablenodes or {}).items()}
        unexplained = "node(s) were refused by an extender", False
        return {node.name: said.get(node.name, unexplained) for node in nodes if node.name not in passing}

    async def prioritize(self, pod: Pod, nodes: Sequence[Node]) -> dict[str, int]:
        reply = await self._ask(self.prioritize_verb, self._arguments(pod, nodes), list[_Priority])
        return {entry.host: entry.score * self.weight * _SCORE_SCALE for entry in reply}

    async def bind(self, pod: Pod) -> None:
        arguments = {"PodName": pod.name, "PodNamespace": pod.namespace, "PodUID": pod.uid, "Node": pod.node}
        await self._ask(self.bind_verb, arguments, _Outcome)

    def _arguments(self, pod: Pod, nodes: Sequence[Node]) -> RawObject:
        if self.node_cache_capable:
            return {"Pod": pod.copy(), "Nodes": None, "NodeNames": [node.name for node in nodes]}
        return {"Pod": pod.copy(), "Nodes": {"items": [node.raw for node in nodes]}, "NodeNames": None}

    @cached_property
    def _request_options(self) -> dict[str, Any]:
        given = self.tls_config
        tls = ssl.create_default_context(cafile=given.ca_file, cadata=given.ca_data.decode() or None)
        if given.insecure:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if given.cert_file:
            tls.load_cert_chain(given.cert_file, given.key_file)
        limit = aiohttp.ClientTimeout(total=duration(self.http_timeout) or 5)
        headers = {"Content-Type": "application/json"}
        return {"ssl": tls, "server_hostname": given.server_name, "timeout": limit, "headers": headers}

    async def _ask(self, verb: str, arguments: RawObject, form: type[T]) -> T:
        url = f"{self.url_prefix.rstrip('/')}/{verb}"
        try:
            async with aiohttp.request("POST", url, data=json.encode(arguments), **self._request_options) as reply:
                if reply.status != 200:
                    raise SchedulerError(f"failed {verb} with extender at URL {url}, code {reply.status}")
                answer = convert(_lowered(json.decode(await reply.read())), form)
        except (aiohttp.ClientError, TimeoutError, DecodeError) as error:
            raise SchedulerError(f"failed {verb} with extender at URL {url}: {str(error) or 'timed out'}") from None
        if isinstance(answer, _Outcome) and answer.error:
            raise SchedulerError(answer.error)
        return answer


def _lowered(reply: Any) -> Any:
    """Go matches field names in any case, and extenders rely on it."""
    if isinstance(reply, list):
        return [_lowered(entry) for entry in reply]
    return {name.lower(): value for name, value in reply.items()} if isinstance(reply, dict) else reply


def extra_plugins(extenders: Sequence[Extender]) -> list[PluginFactory]:
    """For a scheduler that decides on another thread than the running loop's."""
    return [partial(Extenders, extenders, asyncio.get_running_loop())] if extenders else []


class Extenders(Plugin):
    per_pod = True

    def __init__(
        self, extenders: Sequence[Extender], loop: asyncio.AbstractEventLoop, context: Context, args: RawObject
    ) -> None:
        super().__init__(context, args)
        self.extenders, self.loop = extenders, loop

    def prepare(self, pod: Pod) -> Rule | None:
        caring = [extender for extender in self.extenders if extender.cares_for(pod)]
        return _Consulting(self, caring, pod) if caring else None


class _Consulting(Rule):
    def __init__(self, plugin: Extenders, extenders: Sequence[Extender], pod: Pod) -> None:
        self._table, self._loop, self._extenders, self._pod = plugin.table, plugin.loop, extenders, pod
        self._verdicts: dict[str, _Verdict] = {}  # an attempt asks about each node once
        self.scores = any(extender.prioritize_verb for extender in extenders)

    def refusals(self, view: View, among: Mask) -> Iterable[Refused]:
        nodes = {slot: self._table.nodes[view.row(slot)] for slot in np.flatnonzero(among).tolist()}
        self._judge([node for node in nodes.values() if node.name not in self._verdicts])
        refused: dict[tuple[str, bool], Refused] = {}
        for slot, node in nodes.items():
            verdict = self._verdicts[node.name]
            # An extender cannot be shown a node without its victims, so preemption hopes for the best, as upstream's.
            if verdict and not (verdict[1] and view.without is not None):
                if verdict not in refused:
                    refused[verdict] = Refused(verdict[0], np.zeros(len(among), dtype=bool), verdict[1])
                refused[verdict].mask[slot] = True
        return refused.values()

    def _judge(self, nodes: list[Node]) -> None:
        self._verdicts |= dict.fromkeys(node.name for node in nodes)
        for extender in self._extenders:
            if nodes and extender.filter_verb:
                try:
                    self._verdicts |= asyncio.run_coroutine_threadsafe(
                        extender.filter(self._pod, nodes), self._loop
                    ).result()
                except SchedulerError as error:
                    if not extender.ignorable:
                        raise
                    log.warning("an ignorable extender was skipped", error=str(error))
                nodes = [node for node in nodes if self._verdicts[node.name] is None]

    def score(self, feasible: Feasible) -> Numbers:
        rows, total = np.flatnonzero(feasible.mask).tolist(), np.zeros(len(feasible.mask))
        nodes = [self._table.nodes[row] for row in rows]
        for extender in self._extenders:
            if extender.prioritize_verb:
                try:
                    scores = asyncio.run_coroutine_threadsafe(
                        extender.prioritize(self._pod, nodes), self._loop
                    ).result()
                    total[rows] += [scores.get(node.name, 0) for node in nodes]
                except SchedulerError as error:  # upstream goes on without its scores, too
                    log.warning("an extender did not score", error=str(error))
        return total
