"""What happened, in order. Results, timelines and the sandbox's events are all read from it."""

from msgspec import Struct

from moorage.model.effects import Create, Decision, Delete, Event, Evict, Update, Write
from moorage.model.errors import Refusal
from moorage.model.objects import Object

USER = "user"


class Rejected(Struct, gc=False):
    """The API refused to create or to update this."""

    obj: Object
    refusal: Refusal


class Step(Struct, gc=False):
    time: float
    actor: str  # a controller's name, a scheduler's, or USER
    # Create and Update hold the object as stored; Delete and Evict, as it was. A Write is here only if it has a cause.
    action: Create | Update | Write | Delete | Evict | Event | Rejected | Decision
