"""What a Job's ended pods add up to, and whether that ends the Job."""

from collections.abc import Iterator

from moorage.controllers.memos import memo_kind, recall
from moorage.controllers.workloads.actions import field
from moorage.controllers.workloads.job.indexes import bit_of, index_of, parse_indexes, spell_indexes
from moorage.model.objects import Key, Object, RawObject, condition_of
from moorage.model.pod import Pod
from moorage.model.running import STATUS_FIELDS
from moorage.model.timestamps import seconds
from moorage.store import World

SUCCEEDING, FAILING = "SuccessCriteriaMet", "FailureTarget"
Verdict = tuple[str, str, str]  # one of the two above, a reason and a message
_FIRST_DELAY, _LONGEST_DELAY = 10, 600


def setbacks_key(job: Key) -> Key:
    return memo_kind("JobSetbacks"), job[1], job[2]


class Progress:
    def __init__(self, world: World, job: Object) -> None:
        self.now, self.spec, status = world.now, job.spec, job.status
        self.indexed = self.spec.get("completionMode") == "Indexed"
        self.completions: int | None = self.spec.get("completions")
        self.per_index: int | None = self.spec.get("backoffLimitPerIndex")
        uncounted = status.get("uncountedTerminatedPods") or {}
        self._counted = {uid for uids in uncounted.values() for uid in uids or ()}
        self._succeeded: int = (status.get("succeeded") or 0) + len(uncounted.get("succeeded") or ())
        self.failed: int = (status.get("failed") or 0) + len(uncounted.get("failed") or ())
        self.completed = parse_indexes(status.get("completedIndexes"), self.completions or 0)
        self.given_up = parse_indexes(status.get("failedIndexes"), self.completions or 0)
        known = recall(world, setbacks_key(job.key))
        # For the Job as a whole (""), or for each index: failures in a row, when the last was, and how many count.
        self.setbacks: dict[str, list[float]] = dict(known["rows"]) if known.get("uid") == job.uid else {}
        self._fatal = ""

    @property
    def succeeded(self) -> int:
        return self.completed.bit_count() if self.indexed else self._succeeded

    def count(self, pod: Pod) -> None:
        if pod.uid in self._counted:
            return
        row = self._row(index_of(pod))
        if pod.phase == "Succeeded":
            self._succeeded += 1
            self.completed |= bit_of(pod) & ~self.given_up
            self.setbacks.pop(row, None)
            return
        action, why = next(self._matching_rules(pod), ("Count", ""))
        failures, _, counted = self.setbacks.get(row, (0, 0, 0))
        self.setbacks[row] = [failures + 1, self.now, counted + (action != "Ignore")]
        self.failed += action != "Ignore"
        if action == "FailJob":
            self._fatal = self._fatal or why
        elif self.per_index is not None and (action == "FailIndex" or self.setbacks[row][2] > self.per_index):
            self.given_up |= bit_of(pod) & ~self.completed
            del self.setbacks[row]

    def _row(self, index: int | None) -> str:
        return "" if self.per_index is None else str(index)

    def next_try(self, index: int | None) -> float:
        failures, last, _ = self.setbacks.get(self._row(index), (0, 0, 0))
        return last + min(_FIRST_DELAY * 2.0 ** min(failures - 1, 10), _LONGEST_DELAY) if failures else 0

    def _matching_rules(self, pod: Pod) -> Iterator[tuple[str, str]]:
        for number, rule in enumerate((self.spec.get("podFailurePolicy") or {}).get("rules") or ()):
            action, codes = rule.get("action"), rule.get("onExitCodes")
            matching = f"matching {action} rule at index {number}"
            for state in [state for part in STATUS_FIELDS for state in pod.status.get(part) or ()] if codes else ():
                code = ((state.get("state") or {}).get("terminated") or {}).get("exitCode")
                named = codes.get("containerName") in (None, state["name"])
                if code and named and (code in (codes.get("values") or ())) == (codes.get("operator") == "In"):
                    yield (
                        action,
                        f"Container {state['name']} for pod {pod.path} failed with exit code {code} {matching}",
                    )
            for pattern in rule.get("onPodConditions") or ():
                if (condition_of(pod.status, pattern.get("type")) or {}).get("status") == pattern.get("status", "True"):
                    yield action, f"Pod {pod.path} has condition {pattern['type']} {matching}"

    def deadline(self, started: str | None) -> float | None:
        limit = self.spec.get("activeDeadlineSeconds")
        return None if limit is None or not started or self.spec.get("suspend") else seconds(started) + limit

    def verdict(self, active: int, restarts: int, started: str | None) -> Verdict | None:
        limit, deadline = field(self.spec, "backoffLimit", 6), self.deadline(started)
        if self._fatal:
            return FAILING, "PodFailurePolicy", self._fatal
        if self.failed > limit or restarts >= max(limit, 1):
            return FAILING, "BackoffLimitExceeded", "Job has reached the specified backoff limit"
        if deadline is not None and self.now >= deadline:
            return FAILING, "DeadlineExceeded", "Job was active longer than specified deadline"
        lost = self.given_up.bit_count()
        if lost > field(self.spec, "maxFailedIndexes", lost):
            return (
                FAILING,
                "MaxFailedIndexesExceeded",
                "Job has exceeded the specified maximal number of failed indexes",
            )
        if lost and lost + self.succeeded >= (self.completions or 0):
            return FAILING, "FailedIndexes", "Job has failed indexes"
        for number, rule in enumerate((self.spec.get("successPolicy") or {}).get("rules") or ()):
            if self._meets(rule):
                return SUCCEEDING, "SuccessPolicy", f"Matched rules at index {number}"
        if not active and self.succeeded >= (1 if self.completions is None else self.completions):
            return SUCCEEDING, "CompletionsReached", "Reached expected number of succeeded pods"
        return None

    def _meets(self, rule: RawObject) -> bool:
        named = parse_indexes(rule.get("succeededIndexes"), self.completions or 0)
        done = self.completed & named if named else self.completed
        return bool(done) and done.bit_count() >= (rule.get("succeededCount") or named.bit_count())

    def status(self) -> RawObject:
        return {
            "succeeded": self.succeeded or None,
            "failed": self.failed or None,
            "completedIndexes": spell_indexes(self.completed) or None if self.indexed else None,
            "failedIndexes": None if self.per_index is None else spell_indexes(self.given_up),
            "uncountedTerminatedPods": {},
        }
