"""Typed views of Kubernetes objects, and the facts about them that need no cluster."""
