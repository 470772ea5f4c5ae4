"""The two ways in which an expression has no value."""


class CelError(Exception):
    """Evaluation failed, as it would in Kubernetes. The commonest failures are in Kubernetes' words."""


class CannotEvaluate(Exception):
    """The expression needs what we lack: a function, the authorizer, more steps, more memory or the runtime itself."""
