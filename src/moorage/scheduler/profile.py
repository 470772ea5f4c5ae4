"""A profile's plugins, and the rules that they make of a pod."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from importlib import import_module
from typing import Any, cast

import numpy as np

from moorage.model.objects import RawObject
from moorage.model.pod import Pod
from moorage.scheduler.arrays import EXCLUDED, Numbers
from moorage.scheduler.configuration import BUILT_IN, Layout
from moorage.scheduler.plugin import Context, Plugin, Rule, Unschedulable
from moorage.scheduler.plugins.resources import NodeResourcesBalancedAllocation, NodeResourcesFit, device_backed
from moorage.scheduler.ranking import Basis, Ranking
from moorage.scheduler.view import View

PluginFactory = Callable[[Context, RawObject], Plugin]

_MODULES = {
    "NodeUnschedulable": "plugins.taints",
    "TaintToleration": "plugins.taints",
    "NodeAffinity": "plugins.node_affinity",
    "NodePorts": "plugins.ports",
    "NodeResourcesFit": "plugins.resources",
    "PodTopologySpread": "plugins.spread",
    "InterPodAffinity": "plugins.pod_affinity",
    "NodeResourcesBalancedAllocation": "plugins.resources",
    "ImageLocality": "plugins.images",
    "NodeDeclaredFeatures": "plugins.declared_features",
    # These are loaded when a pod needs them.
    "VolumeRestrictions": "volumes",
    "NodeVolumeLimits": "volumes",
    "VolumeBinding": "volumes",
    "VolumeZone": "volumes",
    "DynamicResources": "devices",
}
_FIT, _BALANCE = "NodeResourcesFit", "NodeResourcesBalancedAllocation"
_CACHED_CELLS = 4_000_000
_MOST_CACHED = 8192


class Plan:
    """The rules that all pods of a cohort share, with what does not depend on pods folded into one array."""

    __slots__ = ("bias", "dynamic", "rules", "scorers")

    def __init__(self, profile: "Profile", rules: Sequence[Rule]) -> None:
        table = profile.context.table
        self.rules = rules
        filters = [rule for rule in rules if rule.filters and rule.name in profile.filters]
        scorers = [(rule, profile.weights[rule.name]) for rule in rules if rule.scores and rule.name in profile.weights]
        self.dynamic = [rule for rule in filters if not rule.static]
        self.scorers = [(rule, weight) for rule, weight in scorers if rule.constant is None]
        static = tuple(rule for rule in filters if rule.static)
        fixed = tuple((rule, weight) for rule, weight in scorers if isinstance(rule.constant, np.ndarray))

        def fold() -> "tuple[Numbers | None]":
            out, view = ~table.alive, View(table)
            for rule in static:
                for refused in rule.refusals(view, table.alive):
                    out |= refused.mask
            if not fixed and not out.any():
                return (None,)
            bias = np.zeros(len(out))
            np.putmask(bias, out, EXCLUDED)
            return (sum((cast(Any, rule.constant) * weight for rule, weight in fixed), bias),)

        self.bias = table.cached((Plan, static, fixed), fold)[0]


class Profile:
    def __init__(self, context: Context, layout: Layout, extra: Iterable[PluginFactory]) -> None:
        """Raises ValueError for a plugin's bad arguments."""
        self.context, self.name, self.points, self._args = context, layout.name, layout.points, layout.args
        self._plugins: dict[str, Plugin] = {}
        self.unknown: list[str] = []
        named = dict.fromkeys(name for plugins in layout.points.values() for name in plugins)
        for name in named:
            if _MODULES.get(name, "").startswith("plugins") or name not in BUILT_IN:
                self.plugin(name)
        for make in extra:
            plugin = make(context, {})
            self._plugins[name := type(plugin).__name__] = plugin
            self.points["filter"][name] = self.points["score"][name] = self.points["reserve"][name] = 1
        self.filters = {name: order for order, name in enumerate(self.points["filter"])}
        self.weights = self.points["score"]
        own_defaults = self.arguments("PodTopologySpread").get("defaultConstraints")
        self.is_ordinary = (
            "NodeUnschedulable" in self.filters and not own_defaults and set(self.filters) <= set(BUILT_IN)
        )
        self._shared = [n for n, plugin in self._plugins.items() if not plugin.per_pod and n != _BALANCE]
        self._always = [n for n, plugin in self._plugins.items() if plugin.per_pod and n != _FIT]
        self._for_volumes = [name for name in named if _MODULES.get(name) == "volumes"]
        self._for_devices = [name for name in named if _MODULES.get(name) == "devices"]
        self._plans: dict[Hashable, Plan | Unschedulable] = {}
        self._rankings: dict[Hashable, Ranking] = {}
        self._bases: dict[Hashable, Basis] = {}
        self._asked_before: set[int] = set()
        self._stamp: Hashable = None

    def plugin(self, name: str) -> Plugin | None:
        if name not in self._plugins:
            if name in _MODULES:
                make = getattr(import_module(f"moorage.scheduler.{_MODULES[name]}"), name)
            else:
                make = import_module("moorage.scheduler.extensions").find(name, self.points)
            if make is None:
                self.unknown.append(name)
                return None
            try:
                self._plugins[name] = make(self.context, self._args.get(name, {}))
            except (ValueError, TypeError, AttributeError) as error:
                raise ValueError(f"the arguments of {name} are wrong: {error}") from None
        return self._plugins[name]

    def arguments(self, plugin: str) -> RawObject:
        return self._args.get(plugin, {})

    def forget_rules(self) -> None:
        self._stamp = None

    def plan(self, pod: Pod) -> Plan:
        table = self.context.table
        stamp = table.epoch, table.census_version(), table.sweeps  # a plan would keep swept arrays alive
        if stamp != self._stamp:
            if self._stamp is None or stamp[0] != cast(Any, self._stamp)[0]:
                self._rankings.clear()
                self._bases.clear()
            self._plans.clear()
            self._stamp = stamp
        key = pod.shape.rules, pod.namespace, pod.labels, pod.owners
        plan = self._plans.get(key)
        if plan is None:
            if len(self._plans) > _MOST_CACHED:
                self._plans.clear()
            try:
                plan = Plan(self, self._prepare(self._shared, pod))
            except Unschedulable as refusal:
                plan = refusal
            self._plans[key] = plan
        if isinstance(plan, Unschedulable):
            raise plan.with_traceback(None)
        return plan

    def own_rules(self, pod: Pod) -> Sequence[Rule]:
        """The rules that are made anew at each attempt."""
        shape, names = pod.shape, self._always
        if shape.volumes:
            names = self._for_volumes + names
        if shape.claims or (self.context.store.all("DeviceClass") and self._wants_devices(pod)):
            names = [*self._for_volumes * bool(shape.volumes), *self._for_devices, *self._always]
        return self._prepare(names, pod) if names else ()

    def _wants_devices(self, pod: Pod) -> bool:
        for resource, amount in pod.shape.demand.requests.items():
            if "/" in resource and amount and device_backed(self.context, resource):
                return True
        return False

    def _prepare(self, names: Iterable[str], pod: Pod) -> list[Rule]:
        rules = []
        for name in names:
            plugin = self._plugins.get(name) or self.plugin(name)
            try:
                rule = plugin.prepare(pod) if plugin else None
            except Unschedulable as refusal:
                refusal.plugin = name
                raise
            if rule is not None:
                rule.name = name
                rules.append(rule)
        return rules

    def ranking(self, pod: Pod) -> Ranking:
        """Call `plan` first: it notices when these have aged."""
        demand = pod.shape.demand
        requests = demand.requests
        key = demand.scored, demand.padded, *requests, *requests.values()
        ranking = self._rankings.get(key)
        if ranking is None:
            asked = tuple(filter(requests.get, requests))
            basis = self._bases.get((asked, demand.padded)) or self._basis(asked, demand.padded)
            ranking = Ranking(basis, demand)
            if not basis.volatile:
                # Keeping one that never serves again would only push warm memory out of the processor's cache.
                if (mark := hash(key)) in self._asked_before:
                    if len(self._rankings) * max(len(self.context.table), 1000) > _CACHED_CELLS:
                        del self._rankings[next(iter(self._rankings))]
                    self._rankings[key] = ranking
                elif len(self._asked_before) > 8 * _MOST_CACHED:
                    self._asked_before.clear()
                self._asked_before.add(mark)
        return ranking

    def _basis(self, asked: tuple[str, ...], padded: bool) -> Basis:
        fit = cast(NodeResourcesFit, self._plugins.get(_FIT))
        balancer = cast(NodeResourcesBalancedAllocation, self._plugins.get(_BALANCE))
        basis = Basis(
            self.context,
            asked,
            padded,
            fit if _FIT in self.filters else None,
            (fit, self.weights[_FIT]) if _FIT in self.weights else None,
            (balancer, self.weights[_BALANCE]) if _BALANCE in self.weights else None,
        )
        if not basis.volatile:
            self._bases[asked, padded] = basis
        return basis
