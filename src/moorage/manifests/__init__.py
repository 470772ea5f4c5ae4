"""Files to objects, with origins."""

from moorage.manifests.checking import invalidities, misfits
from moorage.manifests.reading import documents, read
from moorage.manifests.shapes import make_nodes

__all__ = ["documents", "invalidities", "make_nodes", "misfits", "read"]
