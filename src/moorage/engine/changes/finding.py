"""From the names and selectors of a command line to objects."""

from collections.abc import Iterable

from moorage.model.errors import InputError, Problem
from moorage.model.kinds import describe, named
from moorage.model.node import Node
from moorage.model.objects import Object
from moorage.model.selectors import parse_selector
from moorage.store import Store


def find_nodes(asker: object, store: Store, text: str) -> list[Node]:
    """The nodes of a name, of several names with commas between, or of a label selector."""
    nodes = [store.node(name.removeprefix("node/")) for name in dict.fromkeys(text.split(","))]
    if all(nodes):
        return list(filter(None, nodes))
    try:
        selector = parse_selector(text)
    except ValueError:
        selector = None
    if selector is None or not selector.requirements:
        raise _refusal(asker, f'"{text}" is no name or label selector', "write it as worker-1, or as pool=general")
    found = [node for node in store.nodes() if selector.matches(node.labels)]
    if found:
        return found
    first = selector.requirements[0]
    values = {f"{first.key}={node.labels[first.key]}" for node in store.nodes() if first.key in node.labels}
    if values or first.operator == "Exists":
        candidates = values or {node.name for node in store.nodes()}
    else:
        candidates = {f"{key}={value}" for node in store.nodes() for key, value in node.labels.items()}
    raise _refusal(asker, f'no node matches "{text}"', _suggestion(text, candidates, "nodes"))


def find_object(asker: object, store: Store, text: str, home: str = "") -> Object:
    """KIND/NAME or KIND/NAMESPACE/NAME. Without a namespace: in `home` or `default`, else the only one so named."""

    word, *path = text.split("/")
    if len(path) not in (1, 2) or not all((word, *path)):
        raise _refusal(asker, f'"{text}" names no object', "write KIND/NAME or KIND/NAMESPACE/NAME, as in deploy/web")
    kind = _kind(store, word)
    if kind is None:
        kinds = {describe(kind).name.lower() for kind in store.kinds() if "moorage" not in kind}
        raise _refusal(asker, f'"{word}" is not a known kind', _suggestion(word, kinds, "objects"))
    name = path[-1]
    for namespace in path[:-1] or (home or "default", ""):
        if (found := store.find(kind, name, namespace)) is not None:
            return found
    namesakes = [obj for obj in store.all(kind) if obj.name == name]
    if len(namesakes) == 1 and len(path) == 1 and not home:
        return namesakes[0]
    fix = _suggestion(text, {f"{word}/{obj.path}" for obj in namesakes or store.all(kind)}, f"{kind} objects")
    several = namesakes and len(path) == 1
    raise _refusal(
        asker, f'"{name}" is in several namespaces' if several else f"there is no {kind} {'/'.join(path)}", fix
    )


def _kind(store: Store, word: str) -> str | None:
    if (built_in := named(word)) is not None:
        return built_in.name
    name, _, group = word.lower().partition(".")
    custom = ((kind, describe(kind)) for kind in store.kinds())
    return next((kind for kind, k in custom if name in (k.name.lower(), k.plural) and group in ("", k.group)), None)


def _suggestion(text: str, candidates: Iterable[str], what: str) -> str:
    from difflib import get_close_matches

    closest = get_close_matches(text, sorted(candidates)[:5000], n=3, cutoff=0)
    return f"the closest are {', '.join(closest)}" if closest else f"the sources hold no {what}: add them"


def _refusal(asker: object, problem: str, fix: str) -> InputError:
    return InputError(Problem(subject=str(asker), problem=problem, fix=fix))
