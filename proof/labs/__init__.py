"""Labs: an admin's work, done with real kubectl and helm. Every expectation is what real Kubernetes does."""

from importlib import import_module

from proof.labs.admin import Lab

_TOPICS = "looking placement resources admission devices maintenance workloads objects extending"
LABS = {
    name: value
    for topic in _TOPICS.split()
    for name, value in vars(import_module(f"{__name__}.{topic}")).items()
    if isinstance(value, Lab)
}
