"""The loop. Changes wake controllers, their effects are more changes, and the scheduler runs when they are quiet.

Nothing here waits: when all is quiet the clock jumps to the next wake-up, so an hour costs only its events.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec.structs import replace

from moorage.admission import ADMISSION_KINDS, Admitted
from moorage.controllers import Controller, Effects, Watch, needed_for
from moorage.engine.api import Api
from moorage.engine.journal import USER, Rejected, Step
from moorage.engine.limits import PODS_BETWEEN_CHECKS, check_size
from moorage.engine.outcomes import carry_out
from moorage.engine.timers import Task, Timers
from moorage.model.effects import Create, Delete, Effect, Event, Evict, Update, WakeAt, Write
from moorage.model.errors import Doubt, Refusal
from moorage.model.objects import Object
from moorage.model.pod import Pod
from moorage.scheduler import Scheduler
from moorage.store import Change, World

# A one-at-a-time rollout takes a few rounds for each pod, and may do so without the clock moving.
_SPARE_ROUNDS, _ROUNDS_FOR_EACH_POD = 1000, 50

Observer = Callable[[dict[str, list[Change]]], None]


class Engine:
    def __init__(self, world: World, seed: int = 0, details: bool = False) -> None:
        self.world, self.store = world, world.store
        self.api = Api(world, seed)
        self.scheduler = Scheduler(world, details)
        self.scheduling = True  # off when another scheduler does the work
        self.steps: list[Step] = []
        self.doubts: dict[Doubt, None] = {}
        self.notes: dict[str, None] = {}  # what was assumed, and admission's warnings
        self.observers: list[Observer] = []  # they see every change, in batches
        self.progress: Callable[[str, int, int], None] | None = None
        self._controllers: dict[Controller, None] = {}
        self._watches: dict[str, list[tuple[Controller, Watch]]] = {}
        self._kinds_seen: set[str] = set()
        self._due: dict[Task, None] = {}
        self._refused: dict[Task, None] = {}
        self._timers = Timers()
        self._unchecked_pods = 0

    @property
    def now(self) -> float:
        return self.world.now

    # Writes. Each takes effect in the store at once; `settle` and `run` play what follows from it.

    def create(
        self, obj: Object, actor: str = USER, prefix: str = "", cause: str = "", dry_run: bool = False
    ) -> Admitted:
        obj = self.api.identified(obj, prefix)
        if obj.kind == "Pod":
            if self._unchecked_pods >= PODS_BETWEEN_CHECKS:
                check_size(self.store)
                self._unchecked_pods = 0
            self._unchecked_pods += 1
        return self._admit(self.api.create, Create, obj, actor, cause, dry_run)

    def update(
        self, obj: Object, actor: str = USER, cause: str = "", dry_run: bool = False, subresource: str = ""
    ) -> Admitted:
        return self._admit(partial(self.api.update, subresource=subresource), Update, obj, actor, cause, dry_run)

    def _admit(
        self,
        verb: Callable[[Object, str, bool], Admitted],
        action: type[Create | Update],
        obj: Object,
        actor: str,
        cause: str,
        dry_run: bool,
    ) -> Admitted:
        if dry_run:
            return verb(obj, actor, True)
        try:
            admitted = verb(obj, actor, False)
        except Refusal as refusal:
            self.steps.append(Step(self.world.now, actor, Rejected(obj, refusal.with_traceback(None))))
            raise
        self.steps.append(Step(self.world.now, actor, action(admitted.obj, cause=cause)))
        for doubt in admitted.doubts:
            self.doubts[doubt] = None
        for warning in admitted.warnings:
            self.notes[warning] = None
        return admitted

    def apply(self, effect: Effect, actor: str = USER) -> Any:
        """Carry out one effect. The answer is the stored object, if there is one."""
        if type(effect) is Write:
            if effect.cause:
                self.steps.append(Step(self.world.now, actor, effect))
            return self.api.write(effect.obj)
        if type(effect) is Create:
            return self.create(effect.obj, actor, effect.prefix, effect.cause).obj
        if type(effect) is Delete:
            return self._delete(effect, actor)
        if type(effect) is Event:
            self.steps.append(Step(self.world.now, actor, effect))
        elif type(effect) is Update:
            return self.update(effect.obj, actor, effect.cause).obj
        elif type(effect) is Evict:
            self._evict(effect, actor)
        elif type(effect) is Doubt:
            self.doubts[effect] = None
        return None

    def _delete(self, effect: Delete, actor: str) -> Object | None:
        stored = self.store.get(effect.obj.key)
        if stored is None or stored.uid != effect.obj.uid:
            return None
        if stored.deleted is None:
            self.steps.append(Step(self.world.now, actor, effect))
        return self.api.delete(stored, effect.grace, effect.propagation)

    def _evict(self, effect: Evict, actor: str) -> None:
        from moorage.controllers.disruption import eviction

        pod: Pod | None = self.store.pod(effect.pod.key)
        if pod is not None and pod.uid == effect.pod.uid:
            first = pod.deleted is None
            for part in eviction(self.world, pod):
                if isinstance(part, Delete):
                    self.api.delete(self.store.pod(pod.key) or pod, effect.grace, part.propagation)
                else:
                    self.apply(part, actor)
            if first:
                self.steps.append(Step(self.world.now, actor, effect))

    def play(self, effects: Effects, actor: str = USER, task: Task | None = None) -> WakeAt | None:
        """Carry out a generator's effects. Returns the earliest wake-up that it asked for."""
        wake: WakeAt | None = None
        try:
            effect = next(effects)
            while True:
                if type(effect) is WakeAt:
                    if wake is not None:
                        effect = WakeAt(min(effect.time, wake.time), effect.idle and wake.idle)
                    wake = effect
                    effect = next(effects)
                    continue
                try:
                    answer = self.apply(effect, actor)
                except Refusal as refusal:
                    if task is not None:
                        self._refused[task] = None
                    effect = effects.throw(refusal)
                else:
                    effect = effects.send(answer)
        except StopIteration:
            return wake

    # The loop

    def add_controller(self, controller: Controller) -> None:
        if controller not in self._controllers:
            self._controllers[controller] = None
            for kind, watch in controller.watches.items():
                self._watches.setdefault(kind, []).append((controller, watch))

    def dispatch(self) -> None:
        """Show the store's latest changes to the scheduler, the controllers and the observers."""
        changes = self.store.take_changes()
        if not changes:
            return
        if not self._kinds_seen.issuperset(changes):
            for kind in [kind for kind in changes if kind not in self._kinds_seen]:
                self._kinds_seen.add(kind)
                for controller in needed_for(kind):
                    self.add_controller(controller)
        self.scheduler.observe(changes)
        due, world = self._due, self.world
        for kind, batch in changes.items():
            for controller, watch in (*self._watches.get(kind, ()), *self._watches.get("*", ())):
                for key in watch(world, batch):
                    due[controller, key] = None
        # Real controllers retry a refused write on a back-off. Only a change to what admission reads can help.
        if self._refused and not ADMISSION_KINDS.isdisjoint(changes):
            due.update(self._refused)
            self._refused = {}
        for observer in self.observers:
            observer(changes)

    def settle(self) -> None:
        """Do everything that takes no time."""
        rounds = 0
        while True:
            self.dispatch()
            if self._due:
                rounds += 1
                if rounds > _SPARE_ROUNDS + _ROUNDS_FOR_EACH_POD * len(self.store.pods()):
                    self._give_up()
                self._reconcile_due()
            elif not (self.scheduling and self._schedule()):
                return

    def _reconcile_due(self) -> None:
        due, self._due = self._due, {}
        for task in due:
            controller, key = task
            try:
                wake = self.play(controller.reconcile(self.world, key), controller.name, task)
            except Refusal:
                wake = None  # it is in the journal, and the task will be retried
            self._timers.set(task, wake)

    def _schedule(self) -> bool:
        before = len(self.steps)
        for number, decision in enumerate(self.scheduler.decide(), 1):
            carry_out(self, decision)
            if self.progress and not number & 1023:
                self.progress("placing pods", number, number + len(self.scheduler.queue))
        self.doubts.update(self.scheduler.take_doubts())
        return len(self.steps) > before

    def _give_up(self) -> None:
        controller, (kind, namespace, name) = next(iter(self._due))
        subject = f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"
        self.doubts[Doubt(subject, f"the {controller.name} keeps changing it and never settles")] = None
        self._due = {}

    @property
    def busy(self) -> bool:
        """Whether something is still to happen that does not recur for ever."""
        return self._timers.awaited > 0

    def next_wake(self) -> float | None:
        return self._timers.next_time()

    def step(self, until: float = float("inf")) -> bool:
        """Jump to the next wake-up and settle, unless there is none by `until`."""
        time = self._timers.next_time()
        if time is None or time > until:
            return False
        self.world.now = max(time, self.world.now)
        self._due.update(dict.fromkeys(self._timers.take(time)))
        self.settle()
        return True

    def advance(self, seconds: float) -> None:
        """Play exactly this much cluster time."""
        until = self.world.now + seconds
        self.settle()
        while self.step(until):
            pass
        self.world.now = until

    def run(self, done: Callable[[], bool] | None = None) -> None:
        """Play until nothing is left to wait for, or until `done`."""
        horizon = self.world.now + self.world.assumptions.horizon
        self.settle()
        while self._timers.awaited and not (done and done()):
            if not self.step(horizon):
                return

    # What if

    def fork(self) -> "Engine":
        """An independent copy. It shares every object, and builds its own arrays when it first schedules."""
        self.dispatch()
        twin = Engine(replace(self.world, store=self.store.fork()), self.api.seed, self.scheduler.details)
        twin.api.serial, twin.scheduling = self.api.serial, self.scheduling
        twin.steps, twin.doubts, twin.notes = list(self.steps), dict(self.doubts), dict(self.notes)
        twin._kinds_seen, twin._due, twin._refused = set(self._kinds_seen), dict(self._due), dict(self._refused)
        twin._timers = self._timers.copy()
        for controller in self._controllers:
            twin.add_controller(controller)
        twin.scheduler.queue = self.scheduler.queue.copy()
        return twin

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Whatever happens inside is undone at the end. It costs only its own changes, and caches stay warm."""
        self.dispatch()
        now, assumptions, serial, steps = self.world.now, self.world.assumptions, self.api.serial, len(self.steps)
        state = dict(self.doubts), dict(self.notes), dict(self._due), dict(self._refused), self._timers.copy()
        queue, observers, self.observers = self.scheduler.queue.copy(), self.observers, []
        self.store.begin()
        try:
            yield
        finally:
            self.store.roll_back()
            self.scheduler.observe(self.store.take_changes())
            self.world.now, self.world.assumptions, self.api.serial = now, assumptions, serial
            self.doubts, self.notes, self._due, self._refused, self._timers = state
            self.scheduler.queue, self.observers = queue, observers
            del self.steps[steps:]
