"""All that admission, a controller or the scheduler may look at."""

from msgspec import Struct

from moorage.model.assumptions import Assumptions
from moorage.model.objects import Labels
from moorage.model.versions import Features
from moorage.store.store import Store

NAMESPACE_LABEL = "kubernetes.io/metadata.name"


class World(Struct, eq=False):
    store: Store
    features: Features
    assumptions: Assumptions = Assumptions()
    now: float = 0.0
    # Files are often part of a cluster: an owner or a namespace that they lack may well exist. A server lacks nothing.
    complete: bool = False
    loaded: int = 0  # the store's revision once the sources were in: an object with a later version came afterwards

    def namespace_labels(self, name: str) -> Labels:
        namespace = self.store.find("Namespace", name)
        return Labels({**(namespace.labels if namespace else {}), NAMESPACE_LABEL: name})
