"""Plugins that other people write in Python. `moorage.plugins` is their public face."""

from collections.abc import Container, Mapping
from functools import cache, partial
from importlib.metadata import EntryPoints, entry_points
from typing import TypeVar

from moorage.model.errors import InputError, Problem
from moorage.scheduler.extensions.adapter import Adapter, SortingAdapter
from moorage.scheduler.extensions.hooks import Plugin
from moorage.scheduler.profile import PluginFactory

P = TypeVar("P", bound=type[Plugin])
ENTRY_POINTS = "moorage.plugins"
_registered: dict[str, type[Plugin]] = {}


def register(plugin: P) -> P:
    """Make a plugin known under its class's name, in this process. An installed package uses an entry point."""
    _registered[plugin.__name__] = plugin
    return plugin


def find(name: str, points: Mapping[str, Container[str]]) -> PluginFactory | None:
    """`points` names the plugins that a profile enables at each point."""
    plugin = _registered.get(name) or _installed(name)
    if plugin is None:
        return None
    hooks = {
        hook
        for point, hook in _HOOKS.items()
        if name in points[point] and getattr(plugin, hook) is not getattr(Plugin, hook)
    }
    return partial(SortingAdapter if "order" in hooks else Adapter, name, plugin, hooks)


_HOOKS = {"queueSort": "order", "preBind": "pre_bind"} | {p: p for p in ("filter", "score", "reserve", "permit")}


@cache
def _entry_points() -> EntryPoints:
    return entry_points(group=ENTRY_POINTS)


def _installed(name: str) -> type[Plugin] | None:
    for entry in _entry_points().select(name=name):
        try:
            plugin = entry.load()
            if isinstance(plugin, type) and issubclass(plugin, Plugin):
                return plugin
            problem = f"{entry.value} is not a subclass of moorage.plugins.Plugin"
        except Exception as error:
            problem = f"{entry.value} cannot be loaded: {error!r}"
        raise InputError(Problem(subject=f"plugin {name}", problem=problem, fix="repair or reinstall its package"))
    return None
