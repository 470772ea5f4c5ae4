"""From a KubeSchedulerConfiguration to profiles with their plugins."""

from collections.abc import Iterable, Sequence

from moorage.model.errors import Doubt, InputError, Problem
from moorage.model.kinds import CONFIGURATION
from moorage.model.objects import RawObject
from moorage.scheduler.configuration import layouts
from moorage.scheduler.plugin import Context, Plugin
from moorage.scheduler.profile import PluginFactory, Profile


def build_profiles(context: Context, given: RawObject | None, extra: Sequence[PluginFactory]) -> dict[str, Profile]:
    stored = next(iter(context.store.all(CONFIGURATION)), None) if given is None else None
    config, profiles = stored.raw if stored else given or {}, {}
    for layout in layouts(config, context.features):
        try:
            profile = profiles[layout.name] = Profile(context, layout, extra)
        except ValueError as error:
            origin, field = stored.origin if stored else None, f"{layout.path}.pluginConfig"
            raise InputError(Problem.at(origin, CONFIGURATION, str(error), "correct them", field)) from None
        for name in profile.unknown:
            context.doubts[Doubt(f"plugin {name}", "it is not installed, and may place pods otherwise")] = None
    for extender in () if extra else config.get("extenders") or ():
        message = "it is not called, and may refuse or prefer other nodes"
        context.doubts[Doubt(f"extender {extender.get('urlPrefix', '')}".strip(), message)] = None
    return profiles


def sorter_of(profiles: Iterable[Profile]) -> Plugin | None:
    """The plugin that orders the queue, unless priority does."""
    plugins = (
        profile.plugin(name) for profile in profiles for name in profile.points["queueSort"] if name != "PrioritySort"
    )
    return next((plugin for plugin in plugins if plugin and type(plugin).order is not Plugin.order), None)
