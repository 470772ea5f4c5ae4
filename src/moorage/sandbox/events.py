"""Event objects, made from the engine's journal only when someone looks at events."""

from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice

from moorage.engine import Step
from moorage.model.decisions import events_of
from moorage.model.decoding import parse
from moorage.model.effects import Bind, Event, GroupVerdict, Unplaced
from moorage.model.objects import INTERNAL_GROUP, Key, RawObject
from moorage.model.timestamps import timestamp
from moorage.store import Store

MOST_EVENTS = 20_000
_LIFETIME = 3600.0  # kube-apiserver's --event-ttl
# From the tenth distinct message with one reason in ten minutes, client-go folds a controller's events into one.
_SIMILAR, _WINDOW = 10, 600.0
_EVENTFUL = (Event, Bind, Unplaced, GroupVerdict)


class Recorder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: deque[Step] = deque(maxlen=MOST_EVENTS)
        # For each object and reason: when it last came, and the Event that each of its messages went to.
        self._series: OrderedDict[Hashable, tuple[float, dict[str, Key]]] = OrderedDict()

    def note(self, steps: Iterable[Step]) -> None:
        self._waiting.extend(step for step in steps if type(step.action) in _EVENTFUL)

    def publish(self, now: float) -> None:
        """Bring the store's events up to date."""
        while self._waiting:
            step = self._waiting.popleft()
            for event in _events(step):
                if step.time > now - _LIFETIME and not event.obj.kind.endswith(INTERNAL_GROUP):
                    self._record(event, step)
        stored = self._store.all("Event")
        stale = list(islice(stored, max(0, len(stored) - MOST_EVENTS)))
        for old in islice(stored, len(stale), None):  # in order of creation
            if (old.created or now) > now - _LIFETIME:
                break
            if (old.raw.get("lastTimestamp") or "") < timestamp(now - _LIFETIME):
                stale.append(old)
        for old in stale:
            self._store.remove(old.key)

    def _record(self, event: Event, step: Step) -> None:
        obj, source, store = event.obj, event.source or step.actor, self._store
        home = store.find("Namespace", obj.namespace or "default")
        if home is None or home.deleted is not None or (home.created or 0) > step.time:
            return
        subject = (obj.uid, source, event.reason, event.warning)
        last, known = self._series.pop(subject, (step.time, {}))
        known = known if step.time - last <= _WINDOW else {}
        self._series[subject] = step.time, known
        if len(self._series) > MOST_EVENTS:
            self._series.popitem(last=False)
        message = slot = event.message
        if isinstance(step.action, Event) and slot not in known and len(known) >= _SIMILAR - 1:
            message, slot = f"(combined from similar events): {message}", ""
        earlier = store.get(known[slot]) if slot in known else None
        raw = earlier.raw if earlier else self._first(event, source, home.name, step.time)
        latest = {"message": message, "count": raw["count"] + 1, "lastTimestamp": timestamp(step.time)}
        known[slot] = store.put(parse(raw | latest)).key
        if len(known) > 2 * _SIMILAR:
            del known[next(iter(known))]

    def _first(self, event: Event, source: str, namespace: str, time: float) -> RawObject:
        obj, serial = event.obj, self._store.revision
        involved = {"apiVersion": obj.api_version, "kind": obj.kind.partition(".")[0], "name": obj.name, "uid": obj.uid}
        # Names sort by time, as clients expect.
        name = f"{obj.name[:230]}.{int(time):08x}{serial & 0xFFFFFFFF:08x}"
        uid = f"{int(time):08x}-0000-4000-8000-{serial:012x}"
        return {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": namespace, "uid": uid, "creationTimestamp": timestamp(time)},
            "involvedObject": involved | ({"namespace": obj.namespace} if obj.namespace else {}),
            "reason": event.reason,
            "type": "Warning" if event.warning else "Normal",
            "source": {"component": source},
            "reportingComponent": source,
            "reportingInstance": "",
            "eventTime": timestamp(time).replace("Z", ".000000Z"),
            "firstTimestamp": timestamp(time),
            "count": 0,
        }


def _events(step: Step) -> Iterator[Event]:
    if isinstance(step.action, Event):
        yield step.action
    elif isinstance(step.action, Bind | Unplaced | GroupVerdict):
        yield from events_of(step.action)
