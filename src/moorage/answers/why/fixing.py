"""The search for fixes: cheapest first, each replayed in a trial, and extended by whatever still blocks after it."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush, nsmallest
from itertools import count, islice, product

from msgspec.structs import replace

from moorage.answers.findings import findings_of
from moorage.answers.outcomes import Outcomes
from moorage.answers.result import Finding
from moorage.answers.why import other_remedies
from moorage.answers.why.blockers import Blockage
from moorage.answers.why.pod_remedies import remedies_for
from moorage.answers.why.remedies import Remedy
from moorage.answers.why.replaying import Draft, commands, in_spec
from moorage.answers.why.values import Fix
from moorage.answers.words import counted, listed
from moorage.answers.workloads import Workloads, title_of, wanted_by
from moorage.engine import Engine, Rejected
from moorage.model.effects import Bind, Delete, Write
from moorage.model.errors import Refusal
from moorage.model.objects import Key, Object, RawObject
from moorage.model.pod import Pod

_MOST_FIXES, _MOST_TRIALS, _DEEPEST = 3, 40, 10
_NEAREST_GROUPS, _CHEAPEST_MIXES = 6, 4
_MOST_REPLAYED = 6_000  # steps of all trials together, after which no further one starts
_UNSAFE = 40
_NODE_COST = 10


class Search:
    """For one workload. `DrainSearch` has another goal."""

    def __init__(self, engine: Engine, key: Key, known: Iterable[Finding], holder: Object | None) -> None:
        self.engine, self.key, self.holder = engine, key, holder
        self.trials = 0
        self._known = {finding.fingerprint: finding.count for finding in known}
        self._models = {node.name for node in engine.store.nodes() if node.ready}  # not those that a trial adds
        self._workload_of = Workloads(self.engine.store)

    def fixes(self, first: Iterable[Sequence[Remedy]]) -> list[Fix]:
        engine, turn, seen = self.engine, count(), set()
        queue: list[tuple[float, int, list[Remedy]]] = []

        def offer(remedies: list[Remedy], spent: float) -> None:
            remedies = list({remedy.summary: remedy for remedy in remedies}.values())
            if remedies and len(remedies) <= _DEEPEST and (words := frozenset(r.summary for r in remedies)) not in seen:
                seen.add(words)
                heappush(queue, (sum(remedy.cost for remedy in _latest(remedies)) - spent, next(turn), remedies))

        for remedies in first:
            offer(list(remedies), 0)
        found: list[tuple[float, set[str], Fix]] = []
        replayed = 0
        for _ in range(_MOST_TRIALS):
            if not queue or len(found) >= _MOST_FIXES or replayed > _MOST_REPLAYED:
                break
            remedies = heappop(queue)[2]
            cost, kinds = sum(remedy.cost for remedy in remedies), {_kind(remedy) for remedy in remedies}
            if any(known <= kinds for _, known, _ in found) or (found and max(r.cost for r in remedies) >= _UNSAFE):
                continue
            try:
                draft, since = Draft(engine, self.holder, remedies), len(engine.steps)
            except LookupError:
                continue  # the rule is not in the manifest: admission put it there
            edits = draft.edits()
            self.trials += 1
            with engine.trial():
                try:
                    draft.carry_out()
                    self.play(remedies)
                except Refusal:
                    continue
                replayed += len(engine.steps) - since
                if (result := self.result(since)) is None:
                    # What has come this far goes on before the other beginnings, or none would reach its end.
                    for more in islice(self.next_steps(since), 2):
                        offer([*remedies, *more], cost / 2 if len(remedies) > 1 else 0)
                    continue
                summary = "; ".join(remedy.summary for remedy in _latest(remedies))
                fix = Fix(summary=summary, result=result, commands=commands(edits, _latest(remedies)), edits=edits)
                fix.side_effects = list(self._side_effects(since))
                fix.side_effects += [
                    f"{e.kind} {e.name} is deleted and made again" for e in edits if e.verb == "replace"
                ]
                fix.adds_nodes = sum(remedy.nodes[1] for remedy in remedies if remedy.nodes)
            found.append((cost, kinds, fix))
        return [fix for _, _, fix in sorted(found, key=lambda entry: entry[0])]

    def play(self, remedies: Sequence[Remedy]) -> None:
        self.engine.run()

    def _waiting(self, since: int) -> Pod | Rejected | None:
        for pod in self.engine.scheduler.queue.pods.values():
            if self._workload_of(pod) == self.key:
                return pod
        refused = [one for one in Outcomes(self.engine, since).waiting() if isinstance(one, Rejected)]
        return next((one for one in refused if self._workload_of(one.obj) == self.key), None)

    def result(self, since: int) -> str | None:
        """What the replay shows, if the goal is reached."""
        binds = [step.action.pod for step in self.engine.steps[since:] if isinstance(step.action, Bind)]
        nodes = [pod.node for pod in binds if self._workload_of(pod) == self.key]
        failing = (one for one in findings_of(self.engine, since) if one.level == "error")
        if not nodes or self._waiting(since) or any(one.subject == title_of(self.key) for one in failing):
            return None
        return f"{counted(len(nodes), 'pod')} placed, on {listed(dict.fromkeys(nodes))}"

    def next_steps(self, since: int) -> Iterator[Sequence[Remedy]]:
        if (waiting := self._waiting(since)) is not None:
            yield from self.steps_for(waiting)

    def steps_for(self, waiting: Pod | Rejected, blockage: Blockage | None = None) -> list[Sequence[Remedy]]:
        """Sets of remedies that could each let this pod in, cheapest first."""
        store = self.engine.store
        workload = store.get(self._workload_of(waiting.obj if isinstance(waiting, Rejected) else waiting))
        options: list[Sequence[Remedy]] = []
        if workload is not None and workload.status.get("updatedReplicas", 0) < workload.status.get("replicas", 0):
            options += [[remedy] for remedy in other_remedies.for_rollout(workload)]
        if isinstance(waiting, Rejected):
            lacking = max((wanted_by(workload) or 1) - (workload.status.get("replicas", 0) if workload else 0), 1)
            options += [[remedy] for remedy in other_remedies.for_refusal(self.engine.world, waiting, lacking)]
        elif waiting.shape.gated:
            options.append(
                [Remedy(1, "remove its scheduling gates", spec=lambda spec: spec.pop("schedulingGates", None))]
            )
        else:
            options += self._for_nodes(blockage or Blockage(self.engine, waiting))
        usable = [one for one in options if self.holder or not any(remedy.spec for remedy in one)]
        return sorted(usable, key=_cost)

    def _for_nodes(self, blockage: Blockage) -> Iterator[Sequence[Remedy]]:
        if blockage.outright:
            yield from ([remedy] for remedy in remedies_for(blockage, blockage.outright, None))
        key, table = self._workload_of(blockage.pod), blockage.table
        lacking = sum(self._workload_of(pod) == key for pod in self.engine.scheduler.queue.pods.values())
        terms = blockage.pod.shape.rules.node_affinity.required
        pinned = terms and all(term.names.anchors for term in terms)  # as a daemon is
        for group in blockage.groups[:_NEAREST_GROUPS]:
            node = table.nodes[group.rows[0]]
            choices = [nsmallest(3, remedies_for(blockage, one, node), key=_own_cost) for one in group.obstacles]
            yield from nsmallest(_CHEAPEST_MIXES, islice(product(*choices), 500), key=_cost) if choices else ()
            inherited = [one for one in group.obstacles if one.plugin in ("TaintToleration", "NodeAffinity")]
            if (
                not pinned
                and node.name in self._models
                and all("node.kubernetes.io/" in one.detail.text for one in inherited)
            ):
                for number in dict.fromkeys((1, lacking or 1)):
                    summary = f"add {counted(number, 'node')} like {node.name}"
                    yield [Remedy(_NODE_COST + number / 1e4, summary, nodes=(node.name, number))]

    def _side_effects(self, since: int) -> Iterator[str]:
        for finding in findings_of(self.engine, since):
            if finding.count > self._known.get(finding.fingerprint, 0) and finding.rule != "data-lost":
                words = finding.message if finding.rule == "preemption" else f"is {finding.rule}"
                yield f"{finding.subject} {words}"
        for step in self.engine.steps[since:]:
            action = step.action
            if isinstance(action, Delete) and step.actor == "user" and isinstance(action.obj, Pod) and action.obj.node:
                yield f"{action.obj.path} is {'restarted' if action.obj.controller else 'gone for good'}"


class DrainSearch(Search):
    """The goal is that a drain of the node, started again, ends with no pod left waiting."""

    def play(self, remedies: Sequence[Remedy]) -> None:
        from moorage.engine.changes import Drain

        self.engine.run()
        Drain(self.key[2], force=any(remedy.flag for remedy in remedies)).play(self.engine)

    def _state(self, since: int) -> RawObject:
        writes = (step.action.obj for step in reversed(self.engine.steps[since:]) if isinstance(step.action, Write))
        return next((o.spec for o in writes if o.kind.startswith("Drain.") and o.name == self.key[2]), {})

    def result(self, since: int) -> str | None:
        return "the drain ends" if self._state(since).get("state") == "drained" else None

    def next_steps(self, since: int) -> Iterator[Sequence[Remedy]]:
        state, store, options = self._state(since), self.engine.store, list[Sequence[Remedy]]()
        if state.get("state") == "blocked":
            options.append(
                [Remedy(5, "drain with --force, which deletes the pods without a controller", flag="--force")]
            )
        for path, refusal in islice(state.get("refusals", {}).items(), 3):
            budget, pod = store.get(tuple(refusal["by"])), store.find("Pod", *reversed(path.split("/")))
            if budget is not None and refusal["code"] != 429:
                options.append(
                    [
                        Remedy(
                            5, f"delete the budget {budget.name}, which overlaps another", objects=((budget.key, None),)
                        )
                    ]
                )
            elif budget is not None:
                options += [[remedy] for remedy in other_remedies.for_budget(budget)]
            if pod is not None and (workload := store.get(self._workload_of(pod))) is not None:
                inner = Search(self.engine, workload.key, (), workload)
                inner._models = self._models
                options += [_bound_to(workload, one) for one in inner.next_steps(0) if not _uncordons(one)]
        yield from sorted(options, key=_cost)


def _bound_to(workload: Object, remedies: Sequence[Remedy]) -> list[Remedy]:
    return [
        replace(
            one,
            spec=None,
            objects=((workload.key, in_spec(workload.kind, one.spec)),),
            summary=f"{workload.title}: {one.summary}",
        )
        if one.spec
        else one
        for one in remedies
    ]


def _uncordons(remedies: Sequence[Remedy]) -> bool:
    return any(remedy.summary.startswith("uncordon") for remedy in remedies)


def _own_cost(remedy: Remedy) -> float:
    return remedy.cost


def _cost(remedies: Iterable[Remedy]) -> float:
    return sum(remedy.cost for remedy in remedies)


def _latest(remedies: Iterable[Remedy]) -> list[Remedy]:
    return list({remedy.topic or remedy.summary: remedy for remedy in remedies}.values())


def _kind(remedy: Remedy) -> str:
    """Fixes of one kind differ only in the node or the amount, so one of them is enough."""
    return remedy.topic or " ".join(remedy.summary.split()[: 1 if remedy.objects or remedy.nodes else 3])
