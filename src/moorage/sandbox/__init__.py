"""A Kubernetes API server over the engine."""
