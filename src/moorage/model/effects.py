"""What controllers and the scheduler ask for. The engine carries it out at once; the live scheduler, by API calls."""

from typing import Literal, TypeAlias

from msgspec import Struct

from moorage.model.errors import Doubt
from moorage.model.objects import Key, Object
from moorage.model.pod import Pod


class Create(Struct, gc=False):
    """Through admission. The answer is the stored object, or a Refusal thrown in."""

    obj: Object
    prefix: str = ""  # a generateName: one nameless object can then serve for all replicas
    cause: str = ""


class Update(Struct, gc=False):
    """A change to the spec, through admission. The answer is as for Create."""

    obj: Object
    cause: str = ""


class Write(Struct, gc=False):
    """Store as it is: a status, a finalizer, an owner or a memo. The answer is the stored object."""

    obj: Object
    cause: str = ""


class Delete(Struct, gc=False):
    """As the API deletes: gracefully, and waiting for finalizers. Nothing happens if the uid has changed."""

    obj: Object
    cause: str = ""
    grace: int | None = None
    propagation: Literal["Background", "Foreground", "Orphan"] = "Background"


class Evict(Struct, gc=False):
    """The eviction API: a Refusal is thrown in if a budget forbids it."""

    pod: Pod
    cause: str = ""
    grace: int | None = None


class Event(Struct, gc=False):
    """A Kubernetes event, in upstream's words."""

    obj: Object
    reason: str
    message: str
    warning: bool = False
    source: str = ""  # by default, the controller's name


class WakeAt(Struct, gc=False):
    """Reconcile this key again then. It replaces the key's earlier wake-up; a reconcile that asks for none ends it."""

    time: float
    idle: bool = False  # True for what recurs for ever, such as a crash loop: a plan does not wait for it


Effect: TypeAlias = Create | Update | Write | Delete | Evict | Event | WakeAt | Doubt


class Bind(Struct, gc=False):
    """The scheduler has assumed `pod`, which is shown as it will be once it is bound."""

    pod: Pod
    prepared: tuple[Object, ...] = ()  # volumes and claims to write first; one without a uid is to be created
    devices: tuple[str, ...] = ()
    tied: bool = False
    scores: dict[str, dict[str, int]] | None = None


class Unplaced(Struct, gc=False):
    """The pod stays where it is, and may make room for itself."""

    pod: Pod
    outcome: Literal["pending", "gated", "error"]
    message: str
    nominated: str = ""
    victims: tuple[Pod, ...] = ()
    released: tuple[Object, ...] = ()  # claims to write back, deallocated
    silent: bool = False  # upstream reports nothing: the pod never entered its queue


class GroupVerdict(Struct, gc=False):
    """A pod group's PodGroupScheduled condition, and the pods that it preempts."""

    group: Object
    reason: Literal["Scheduled", "Unschedulable", "SchedulerError"]
    message: str
    scheduler_name: str
    members: tuple[Key, ...] = ()
    victims: tuple[Pod, ...] = ()


Decision: TypeAlias = Bind | Unplaced | GroupVerdict
