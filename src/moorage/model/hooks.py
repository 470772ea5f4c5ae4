"""helm's hooks. `helm template` prints them all, but each is made only at the events that it names."""

from moorage.model.objects import Object

_HOOK = "helm.sh/hook"
INSTALL, UPGRADE = frozenset(("pre-install", "post-install")), frozenset(("pre-upgrade", "post-upgrade"))


def _words(obj: Object, key: str) -> set[str]:
    return {word.strip().lower() for word in obj.annotations.get(key, "").split(",")} - {""}


def hook_events(obj: Object) -> set[str]:
    return _words(obj, _HOOK) if obj.annotation_data else set()


def is_deployed(obj: Object) -> bool:
    """False for a hook that neither an install nor an upgrade makes, such as a test."""
    events = hook_events(obj)
    return not events or not events.isdisjoint(INSTALL | UPGRADE)


def replaces_its_forerunner(hook: Object) -> bool:
    policies = _words(hook, f"{_HOOK}-delete-policy")
    return not policies or "before-hook-creation" in policies


def hook_weight(hook: Object) -> int:
    try:
        return int(hook.annotations.get(f"{_HOOK}-weight", ""))
    except ValueError:
        return 0
