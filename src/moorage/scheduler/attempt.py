"""One pod against all nodes: the best node, or else each node's first refusal, as upstream counts them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from moorage.model.pod import Pod
from moorage.scheduler.arrays import EXCLUDED, Mask, Numbers, Rows
from moorage.scheduler.plugin import Feasible, Refused, Rule, Unschedulable
from moorage.scheduler.profile import Profile
from moorage.scheduler.roster import Roster
from moorage.scheduler.view import Seats, View


class Sifted:
    """What the filters make of a view. A node stops at the first filter that refuses it."""

    def __init__(self, filters: Sequence[Rule], view: View, among: Mask) -> None:
        self.passing = among
        self.resolvable = np.zeros(len(among), dtype=bool)
        self.refusals: list[tuple[Rule, Refused, Mask]] = []
        self.counts: dict[str, int] = {}  # of the nodes, for each event's words
        self._sift(filters, view)
        if view.nominees is not None and any(rule.helped_by_pods for rule in filters):
            # A nominated pod may never come, so the node must do without it too.
            self._sift(filters, View(view.table, view.rows, view.without))

    def _sift(self, filters: Sequence[Rule], view: View) -> None:
        for rule in filters:
            reaching = self.passing
            if not np.count_nonzero(reaching):
                return
            for refused in rule.refusals(view, reaching):
                hit = refused.mask & (reaching if rule.lists_all else self.passing)
                if not (count := int(np.count_nonzero(hit))):
                    continue
                self.refusals.append((rule, refused, hit))
                self.counts[refused.event] = self.counts.get(refused.event, 0) + count
                if refused.resolvable is not False:
                    self.resolvable |= hit & self.passing
                if refused.resolvable is not True and (rule.lists_all or refused.resolvable is not False):
                    self.resolvable &= hit <= refused.resolvable
                self.passing = self.passing > hit  # and not


def passing(filters: Iterable[Rule], view: View, among: Mask) -> Mask:
    """`Sifted.passing`, without the words."""
    for rule in filters:
        views = [view]
        if view.nominees is not None and rule.helped_by_pods:
            views.append(View(view.table, view.rows, view.without))
        for one in views:
            for refused in rule.refusals(one, among):
                among = among > refused.mask  # and not
    return among


def no_nodes(total: int, counts: Mapping[str, int]) -> str:
    reasons = ", ".join(sorted([f"{count} {reason}" for reason, count in counts.items() if count]))
    return f"0/{total} nodes are available: {reasons}." if reasons else f"0/{total} nodes are available:"


class Attempt:
    """Raises Unschedulable if a plugin refuses the pod outright."""

    __slots__ = ("_nominees", "own", "plan", "pod", "profile", "ranking", "table", "within")

    def __init__(self, profile: Profile, pod: Pod, nominees: Roster, within: Mask | None = None) -> None:
        self.profile, self.pod, self.table, self._nominees = profile, pod, profile.context.table, nominees
        self.within = within  # a pod group's placement
        self.plan = profile.plan(pod)
        self.own = profile.own_rules(pod)
        self.ranking = profile.ranking(pod)
        if self.own and (narrowing := self.narrowing())[1] is not None and not narrowing[1]:
            plugins = narrowing[0]
            several = f"plugin(s) [{' '.join(plugins)}] simultaneously"
            raise Unschedulable(f"node(s) didn't satisfy {several if plugins[1:] else 'plugin ' + plugins[0]}")

    @property
    def rules(self) -> list[Rule]:
        return [*self.plan.rules, *self.own]

    @property
    def filters(self) -> list[Rule]:
        order, fit = self.profile.filters, self.ranking.fit
        rules = [rule for rule in self.rules if rule.filters and rule.name in order]
        return sorted([*rules, fit] if fit else rules, key=lambda rule: order[rule.name])

    def narrowing(self) -> tuple[list[str], set[str] | None]:
        """The plugins that name the only nodes worth trying, and those nodes."""
        only = {rule.name: set(rule.only) for rule in self.rules if rule.only is not None}
        return sorted(only), set.intersection(*only.values()) if only else None

    def view(self, rows: Rows | None = None, without: Seats | None = None) -> View:
        """With the nominated pods that this one must leave room for."""
        table, priority = self.table, self.pod.shape.priority
        if not table.nominees or (
            rows is not None and len(rows) < 16 and table.nominees.keys().isdisjoint(rows.tolist())
        ):
            return View(table, rows, without)
        return View(table, rows, without, Seats(self._nominees.refresh(), rows, lambda theirs: theirs >= priority))

    def fits_on(self, row: int) -> bool:
        allowed = self.table.alive[row] and (self.within is None or self.within[row])
        names = self.narrowing()[1] if self.own else None
        if not allowed or (names is not None and self.table.names[row] not in names):
            return False
        return bool(passing(self.filters, self.view(np.array([row])), np.ones(1, dtype=bool))[0])

    def totals(self) -> Numbers:
        """Each node's score, give or take what all share, or EXCLUDED. Don't write to it."""
        plan, table = self.plan, self.table
        total = self.ranking.value()
        if plan.bias is not None:
            total = total + plan.bias
        if self.within is not None:
            total = np.where(self.within, total, EXCLUDED)
        dynamic, scorers = plan.dynamic, plan.scorers
        if self.own:
            profile = self.profile
            dynamic = dynamic + [rule for rule in self.own if rule.filters and rule.name in profile.filters]
            scorers = scorers + [
                (r, profile.weights[r.name]) for r in self.own if r.scores and r.name in profile.weights
            ]
            if (names := self.narrowing()[1]) is not None:
                total = np.where(table.named(names), total, EXCLUDED)
        if table.nominees:
            dynamic = [self.ranking.fit, *dynamic] if self.ranking.fit else dynamic
        elif dynamic:
            dynamic = [rule for rule in dynamic if not rule.is_idle()]
        if dynamic:
            mask = total > EXCLUDED
            if not np.count_nonzero(mask):
                return total
            if np.count_nonzero(refused := mask ^ passing(dynamic, self.view(), mask)):
                total = total.copy()
                np.putmask(total, refused, EXCLUDED)
        if scorers:
            scorers = [pair for pair in scorers if not pair[0].is_idle()]
        if scorers and (feasible := Feasible(total)).count > 1:
            for rule, weight in scorers:
                score = rule.score(feasible)
                if isinstance(score, np.ndarray):
                    total = total + (score if weight == 1 else score * weight)
        return total

    def scores(self, total: Numbers) -> dict[str, dict[str, int]]:
        """Each feasible node's weighted scores by plugin."""
        feasible, weights = Feasible(total), self.profile.weights
        if not feasible.count:
            return {}
        parts = {name: score for name, score in self.ranking.breakdown().items() if name in weights}
        for rule in self.rules:
            if rule.scores and rule.name in weights:
                parts[rule.name] = (rule.score(feasible) if rule.constant is None else rule.constant) * weights[
                    rule.name
                ]
        rows = np.flatnonzero(feasible.mask)
        columns = {n: np.broadcast_to(parts[n], total.shape)[rows].astype(int).tolist() for n in weights if n in parts}
        return {
            self.table.names[row]: {name: column[slot] for name, column in columns.items()}
            for slot, row in enumerate(rows.tolist())
        }

    def diagnosis(self) -> tuple[Sifted, str]:
        """Why no node fits, and upstream's words for it."""
        among = self.table.alive if self.within is None else self.within
        total = int(np.count_nonzero(among))
        plugins, names = self.narrowing()
        if names is not None:
            among = among & self.table.named(names)
        sifted = Sifted(self.filters, self.view(), among)
        counts = sifted.counts
        if names is not None:
            left_out = total - int(np.count_nonzero(among))
            counts = counts | {f"node(s) didn't satisfy plugin(s) [{' '.join(plugins)}]": left_out}
        return sifted, no_nodes(total, counts)
