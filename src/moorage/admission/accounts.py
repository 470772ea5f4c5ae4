"""A pod needs its ServiceAccount. That is judged only where the sources show all that its namespace has."""

from moorage.admission.request import Request
from moorage.model.snapshots import SNAPSHOT, record_of
from moorage.store import World

ACCOUNT = "ServiceAccount"


def shows_accounts(world: World, namespace: str) -> bool:
    """A dump that has the account which every namespace gets has the others too."""
    default, record = world.store.find(ACCOUNT, "default", namespace), record_of(world.store.get(SNAPSHOT))
    return bool((default and "resourceVersion" in default.raw["metadata"]) or (record and record.has_accounts))


def check_account(request: Request) -> None:
    world, namespace = request.world, request.obj.namespace
    name = request.raw["spec"].get("serviceAccountName") or "default"
    if name == "default" or world.complete or world.store.find(ACCOUNT, name, namespace):
        return
    if shows_accounts(world, namespace):
        raise request.forbidden(
            f'error looking up service account {namespace}/{name}: serviceaccount "{name}" not found'
        )
