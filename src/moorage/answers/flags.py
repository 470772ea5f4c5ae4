"""The changes whose text names files or node shapes, which the engine cannot read for itself."""

import re
from pathlib import Path
from typing import Any

from moorage import manifests
from moorage.engine.changes import AddNodes, Apply, NodeGroup
from moorage.engine.changes.nodes import NodeMaker
from moorage.model.errors import InputError, Problem
from moorage.model.hooks import is_deployed
from moorage.model.kinds import CONFIGURATION
from moorage.model.objects import Object

_LIKE = re.compile(r"(\d{1,9})xlike:(.+)", re.ASCII)
_GROUP = re.compile(r"([a-zA-Z0-9][\w.-]{0,49})=(\d{1,9}):(\d{0,9})(?::(.+))?", re.ASCII)
_WHERE_IT_BELONGS = {
    CONFIGURATION: "give it as a source, without -f",
    "Config": "if it is a kubeconfig, give it to --kubeconfig",
    "Cluster": "if it is a kind configuration, give it to moorage sandbox",
}


def applying(*sources: Any, namespace: str = "") -> Apply:
    """Files, folders, "-" or manifests as dicts."""
    flat = [one for source in sources for one in (source if isinstance(source, list | tuple) else [source])]
    if not (objects := manifests.read(flat, namespace=namespace)):
        fix = "check the path, or the command that should have printed them"
        raise InputError(Problem(subject="--apply", problem="there are no objects to apply", fix=fix))
    if problems := [_inapplicable(obj) for obj in objects if not _is_resource(obj)]:
        raise InputError(problems)
    if problems := manifests.misfits(obj for obj in objects if obj.uid and obj.created):  # the others were checked
        raise InputError(problems)
    source = " ".join(str(one) for one in flat if isinstance(one, str | Path))
    return Apply(tuple(filter(is_deployed, objects)), source, namespace)


def _is_resource(obj: Object) -> bool:
    return obj.kind != CONFIGURATION and bool(obj.name or (obj.raw.get("metadata") or {}).get("generateName"))


def _inapplicable(obj: Object) -> Problem:
    fix = _WHERE_IT_BELONGS.get(obj.kind.partition(".")[0], "give it a metadata.name, or leave it out")
    return Problem.about(obj, "this is not a named object of the API, so it cannot be applied", fix)


def adding_nodes(text: str) -> AddNodes:
    if like := _LIKE.fullmatch(text):
        return AddNodes(like=like[2], count=int(like[1]), text=text)
    return AddNodes(make=manifests.node_shape(text).nodes, text=text)


def node_group(text: str) -> NodeGroup:
    if not (found := _GROUP.fullmatch(text)):
        fix = "write NAME=MIN:MAX for a pool, or NAME=MIN:MAX:8cpu,32Gi or NAME=MIN:MAX:node.yaml for a new group"
        raise InputError(Problem(subject="--node-group", problem=f'"{text}" is not a node group', fix=fix))
    name, minimum, maximum, shape = found.groups()
    return NodeGroup(name, int(minimum), int(maximum) if maximum else None, node_templates(shape) if shape else None)


def node_templates(shape: Any) -> NodeMaker:
    """One for each zone, from a size such as `8cpu,32Gi`, a file or a manifest."""
    if isinstance(shape, str) and not shape.endswith((".yaml", ".yml", ".json")):
        return manifests.node_shape(f"1x{shape}").one_per_zone
    nodes = [obj for obj in manifests.read([shape]) if obj.kind == "Node"]
    if len(nodes) != 1:
        problem = f"a template is one Node, and this has {len(nodes)}"
        raise InputError(
            Problem(
                file=shape if isinstance(shape, str) else "", problem=problem, fix="give a file with one Node in it"
            )
        )
    return lambda _: nodes
