"""The changes whose text names files or node shapes, which the engine cannot read for itself."""

import re
from pathlib import Path
from typing import Any

from moorage import manifests
from moorage.engine.changes import AddNodes, Apply, NodeGroup
from moorage.model.errors import InputError, Problem
from moorage.model.objects import Object

_LIKE = re.compile(r"(\d{1,9})xlike:(.+)", re.ASCII)
_GROUP = re.compile(r"([a-zA-Z0-9][\w.-]{0,49})=(\d{1,9}):(\d{0,9})(?::(.+))?", re.ASCII)


def applying(*sources: Any, namespace: str = "") -> Apply:
    """Files, folders, "-" or manifests as dicts."""
    flat = [one for source in sources for one in (source if isinstance(source, list | tuple) else [source])]
    if not (objects := manifests.read(flat, namespace=namespace)):
        fix = "check the path, or the command that should have printed them"
        raise InputError(Problem(subject="--apply", problem="there are no objects to apply", fix=fix))
    return Apply(
        tuple(objects),
        " ".join(str(one) for one in flat if isinstance(one, str | Path)),
    )


def adding_nodes(text: str) -> AddNodes:
    if like := _LIKE.fullmatch(text):
        return AddNodes(like=like[2], count=int(like[1]), text=text)
    return AddNodes(tuple(manifests.make_nodes(text)), text=text)


def node_group(text: str) -> NodeGroup:
    if not (found := _GROUP.fullmatch(text)):
        fix = "write NAME=MIN:MAX for a pool, or NAME=MIN:MAX:8cpu,32Gi or NAME=MIN:MAX:node.yaml for a new group"
        raise InputError(Problem(subject="--node-group", problem=f'"{text}" is not a node group', fix=fix))
    name, minimum, maximum, shape = found.groups()
    return NodeGroup(name, int(minimum), int(maximum) if maximum else None, node_template(shape) if shape else None)


def node_template(shape: Any) -> Object:
    """From a size such as `8cpu,32Gi`, a file or a manifest."""
    if isinstance(shape, str) and not shape.endswith((".yaml", ".yml", ".json")):
        return manifests.make_nodes(f"1x{shape}")[0]
    nodes = [obj for obj in manifests.read([shape]) if obj.kind == "Node"]
    if len(nodes) != 1:
        problem = f"a template is one Node, and this has {len(nodes)}"
        raise InputError(Problem(subject="--node-group", problem=problem, fix="give a file with one Node in it"))
    return nodes[0]
