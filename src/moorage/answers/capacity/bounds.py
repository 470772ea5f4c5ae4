"""A number of units that no packing can exceed: only what each node has free, and the filters that never lift."""

from collections.abc import Sequence

import numpy as np

from moorage.answers.capacity.solver import Program
from moorage.answers.samples import asks, one_to_a_node, open_nodes, repels_itself, without_claims
from moorage.engine import Engine
from moorage.model.pod import Pod


def most_units(engine: Engine, mix: Sequence[tuple[Pod | None, int]]) -> int | None:
    """None if a member made no pod to judge by."""
    pods, weights = [without_claims(pod) for pod, _ in mix if pod is not None], [weight for _, weight in mix]
    if len(pods) < len(mix):
        return None
    table, wants = engine.scheduler.fill(), [asks(engine, pod) for pod in pods]
    free = {r: np.maximum(table.allocatable(r) - table.used(r)[: len(table)], 0) for want in wants for r in want}
    alone, bounds = [], []
    for pod, want, weight in zip(pods, wants, weights, strict=True):
        fits = np.min([free[name] // amount for name, amount in want.items()], axis=0) * open_nodes(engine, pod)
        alone.append(np.minimum(fits, 1) if one_to_a_node(pod) else fits)
        bounds.append(int(alone[-1].sum()) // weight)
        for term in repels_itself(pod):
            domains = [table.nodes[row].labels.get(term.topology_key) for row in np.flatnonzero(fits).tolist()]
            bounds += [] if None in domains else [len(set(domains)) // weight]
    if len(mix) == 1 or not min(bounds):
        return min(bounds)

    # The members share the nodes. Like nodes are taken together, and pods may be split, which can only raise it.
    kinds, counts = np.unique(np.column_stack([*alone, *free.values()]), axis=0, return_counts=True)
    program = Program()
    units, shares = program.variable(cost=-1, most=min(bounds)), []
    for kind, count in zip(kinds.tolist(), counts.tolist(), strict=True):
        shares.append([program.variable(most=most * count) for most in kind[: len(mix)]])
        for name, room in zip(free, kind[len(mix) :], strict=True):
            if room:
                program.at_most(zip(shares[-1], (want.get(name, 0) / room for want in wants), strict=True), count)
    for member, weight in enumerate(weights):
        program.at_most([(units, weight), *((share[member], -1) for share in shares)], 0)
    return int(-program.solve()[1] + 1e-4)
