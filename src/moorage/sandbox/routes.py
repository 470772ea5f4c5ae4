"""From a request to its reply. Nothing here needs a port."""

import logging
import re
from collections.abc import Callable
from urllib.parse import unquote

from moorage.manifests.checking import PLACEMENT_KINDS
from moorage.model.errors import Refusal
from moorage.sandbox import clock, deleting, discovery, facets, logs, metrics, openapi, questions, writing
from moorage.sandbox.binding import bind
from moorage.sandbox.call import Call
from moorage.sandbox.catalog import CLOCK, METRICS, Resources, Target
from moorage.sandbox.core import Sandbox
from moorage.sandbox.listing import list_objects
from moorage.sandbox.watching import watch
from moorage.sandbox.wire import Reply, Request, bad_request, failure, no_such_path, reply, unsupported, wrong_method

VIEW = "/moorage/view"
Handler = Callable[[Call], Reply]
_VERBS = {"GET": ("get", "list"), "POST": ("create",) * 2, "PUT": ("update", ""), "PATCH": ("patch", "")}
_VERBS["DELETE"] = ("delete", "deletecollection")
_STORED: dict[str, Handler] = {
    "create": writing.create,
    "delete": deleting.delete,
    "deletecollection": deleting.delete_all,
    "get": writing.read,
    "list": list_objects,
    "patch": writing.patch,
    "update": writing.update,
    "watch": watch,
}
_ACTIONS: dict[str, Handler] = {"binding": bind, "eviction": deleting.evict, "log": logs.log}
_UNSTORED: dict[str, Handler] = {
    "authentication.k8s.io/v1": questions.answer,
    "authorization.k8s.io/v1": questions.answer,
    CLOCK.api_version: clock.serve,
    METRICS: metrics.serve,
}
_HEALTH = ("healthz", "livez", "readyz")
_SUBJECT = re.compile(r'([^\s.]*)\.?(\S*) "(.*?)" (?:is invalid|not found|already exists|is forbidden)')
_log = logging.getLogger(__name__)


def handle(sandbox: Sandbox, request: Request) -> Reply:
    """Answer, then play what follows, so that the next request finds the cluster at rest."""
    warnings: list[str] = []
    sandbox.catch_up()
    try:
        answer = _route(sandbox, request, warnings)
    except Refusal as refusal:
        answer = refused(refusal)
    except RecursionError:
        answer = refused(bad_request("the body is nested too deeply"))
    except Exception as error:
        _log.exception("%s %s failed", request.method, request.path)
        answer = refused(Refusal(500, "InternalError", f"Internal error occurred: {error!r}"))
    if request.method != "GET":
        sandbox.catch_up()
    answer.warnings = tuple(dict.fromkeys(warnings))
    return answer


def refused(refusal: Refusal) -> Reply:
    subject = _SUBJECT.match(refusal.message)
    named = zip(("kind", "group", "name"), subject.groups() if subject else (), strict=False)
    return reply(failure(refusal, {field: value for field, value in named if value}), refusal.code)


def _route(sandbox: Sandbox, request: Request, warnings: list[str]) -> Reply:
    parts, resources = [unquote(part) for part in request.path.strip("/").split("/")], sandbox.catalog.resources
    depth = {"api": 2, "apis": 3}.get(parts[0])
    if depth is not None and len(parts) > depth:
        target = _target(resources, "/".join(parts[1:depth]), parts[depth:])
        return _serve(Call(sandbox, target, request, warnings))
    if request.method != "GET":
        raise wrong_method()
    features = sandbox.engine.world.features
    if depth is not None:
        return discovery.discover(resources, parts, request.accept)
    if parts[0] == "openapi":
        return openapi.describe(resources, parts[1:], request, features.minor)
    if parts[0] in _HEALTH:
        return Reply(b"ok", content_type="text/plain")
    if parts == ["version"]:
        return reply(discovery.version(features))
    if request.path == VIEW and sandbox.page is not None:
        # Trying out fixes rewrites objects, which would change their versions behind the watches' backs.
        return Reply(sandbox.page(sandbox.engine.fork()).encode(), content_type="text/html; charset=utf-8")
    raise no_such_path()


def _serve(call: Call) -> Reply:
    kind, handler, steps = call.resource.kind, _handler(call.target, call.request), call.engine.steps
    if kind == "Event":
        call.sandbox.publish_events()
    before = len(steps)
    try:
        return handler(call)
    finally:
        if kind not in PLACEMENT_KINDS and handler in _STORED.values():
            del steps[before:]  # the journal would keep every renewal of a Lease, and every version of a Secret


def _target(resources: Resources, api_version: str, parts: list[str]) -> Target:
    served, namespace = resources.get(api_version, {}), ""
    if parts[0] == "namespaces" and len(parts) > 2 and parts[2] in served:
        namespace, parts = parts[1], parts[2:]
    resource = served.get(parts[0])
    if resource is None or not all(parts) or (namespace and not resource.namespaced):
        raise no_such_path()
    if len(parts) > 1 and resource.namespaced and not namespace:
        raise no_such_path()
    if len(parts) > 2 and (parts[2] not in resource.subresources or (parts[3:] and parts[2] != "proxy")):
        raise no_such_path()
    return Target(resource, namespace, *parts[1:3])


def _handler(target: Target, request: Request) -> Handler:
    resource, part = target.resource, target.subresource
    verb = _VERBS.get(request.method, ("", ""))[not target.name]
    if part not in facets.EDITABLE and part not in _ACTIONS:
        why = "it has no accounts but its own" if part == "token" else "no container runs in it, and nothing listens"
        raise unsupported(f"{resource.plural}/{part}", why)
    if verb in ("get", "list") and not part and request.flag("watch"):
        verb = "watch"
    if verb not in (discovery.subresource_verbs(part) if part else resource.verbs):
        raise wrong_method()
    if (
        verb in ("create", "deletecollection")
        and not part
        and (target.name or resource.namespaced > bool(target.namespace))
    ):
        raise wrong_method()
    if resource.kind == "Binding":
        return bind
    return _ACTIONS.get(part) or _UNSTORED.get(resource.api_version) or _STORED[verb]
