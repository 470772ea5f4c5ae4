"""Files to objects, with origins."""

from moorage.manifests.checking import invalidities, misfits, omissions
from moorage.manifests.reading import documents, read
from moorage.manifests.shapes import node_shape

__all__ = ["documents", "invalidities", "misfits", "node_shape", "omissions", "read"]
