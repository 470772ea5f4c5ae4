"""One pod against all nodes: the best node, or else each node's first refusal, as upstream counts them."""

from collections import Counter
from collections.abc import Iterable, Sequence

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
        self.passing = among.copy()
        self.resolvable = np.zeros(len(among), dtype=bool)
        self.refusals: list[tuple[Rule, Refused, Mask]] = []
        self._sift(filters, view)
        if view.nominees is not None and any(rule.helped_by_pods for rule in filters):
            # A nominated pod may never come, so the node must do without it too.
            self._sift(filters, View(view.table, view.rows, view.without))

    def _sift(self, filters: Sequence[Rule], view: View) -> None:
        for rule in filters:
            reaching = self.passing
            if not reaching.any():
                return
            for refused in rule.refusals(view, reaching):
                hit = refused.mask & (reaching if rule.lists_all else self.passing)
                if not np.count_nonzero(hit):
                    continue
                self.refusals.append((rule, refused, hit))
                if refused.resolvable is not False:
                    self.resolvable |= hit & self.passing
                if refused.resolvable is not True:
                    self.resolvable &= ~(hit & ~np.asarray(refused.resolvable))
                self.passing = self.passing & ~hit

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for _, refused, hit in self.refusals:
            counts[refused.event] += int(np.count_nonzero(hit))
        return counts


def passing(filters: Iterable[Rule], view: View, among: Mask) -> Mask:
    """`Sifted.passing`, without the words."""
    for rule in filters:
        views = [view]
        if view.nominees is not None and rule.helped_by_pods:
            views.append(View(view.table, view.rows, view.without))
        for one in views:
            for refused in rule.refusals(one, among):
                among = among & ~refused.mask
    return among


def no_nodes(total: int, counts: Counter[str]) -> str:
    reasons = ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))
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
        if dynamic or table.nominees:
            mask = total > EXCLUDED
            if not np.count_nonzero(mask):
                return total
            view = self.view()
            if view.hypothetical and self.ranking.fit:
                dynamic = [self.ranking.fit, *dynamic]
            total = np.where(passing(dynamic, view, mask), total, EXCLUDED)
        if scorers and (feasible := Feasible(total)).count > 1:
            for rule, weight in scorers:
                score = rule.score(feasible)
                if isinstance(score, np.ndarray):
                    total = total + score * weight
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
        counts = sifted.counts()
        counts[f"node(s) didn't satisfy plugin(s) [{' '.join(plugins)}]"] += total - int(np.count_nonzero(among))
        return sifted, no_nodes(total, counts)
