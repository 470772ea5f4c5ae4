"""A Kubernetes client: credentials, HTTP, discovery, lists, watches and snapshots."""

from moorage.client.snapshot import read_cluster

__all__ = ["read_cluster"]
