"""Files to objects, with origins."""

from moorage.manifests.checking import MISREADINGS, blame, invalidities, misfits
from moorage.manifests.reading import documents, read
from moorage.manifests.shapes import node_shape

__all__ = ["MISREADINGS", "blame", "documents", "invalidities", "misfits", "node_shape", "read"]
