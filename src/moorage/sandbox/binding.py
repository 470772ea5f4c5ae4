"""How another scheduler puts a pod on a node."""

from moorage.model.decoding import revised
from moorage.model.dotted import dig, with_value
from moorage.model.effects import Write
from moorage.model.kinds import conflict, invalid, not_found
from moorage.model.pod import Pod
from moorage.model.validation.words import required
from moorage.sandbox.bodies import body_of
from moorage.sandbox.call import Call
from moorage.sandbox.wire import Reply, bad_request, reply, status
from moorage.scheduler.placer import topology_of


def bind(call: Call) -> Reply:
    binding, world = body_of(call, "v1", "Binding"), call.engine.world
    name, node_name = dig(binding, "metadata.name", ""), dig(binding, "target.name")
    if call.target.name not in ("", name):
        raise bad_request("name in URL does not match name in Binding object")
    if not node_name:
        raise invalid("Binding.", name, [required("target.name")])
    pod = world.store.pod(("Pod", call.target.namespace, name))
    if pod is None:
        raise not_found("Pod", name)
    if obstacle := _obstacle(pod, dig(binding, "metadata.uid"), dig(binding, "metadata.resourceVersion")):
        refusal = conflict("Pod", name, obstacle)
        refusal.message = refusal.message.replace(" pods ", " pods/binding ", 1)
        raise refusal
    if annotations := dig(binding, "metadata.annotations"):
        pod = revised(pod, with_value(pod.raw, "metadata.annotations", {**pod.annotations, **annotations}))
    node = world.store.node(node_name)
    topology = topology_of(node) if node and world.features["PodTopologyLabelsAdmission"] else ()
    if not call.dry_run:
        forget = world.features["ClearingNominatedNodeNameAfterBinding"]
        call.engine.apply(Write(pod.bound(node_name, world.now, topology, forget), f"bound to {node_name}"))
    return reply(status("Success", code=201), 201)


def _obstacle(pod: Pod, uid: str | None, version: str | None) -> str:
    if uid and uid != pod.uid:
        return f"Precondition failed: UID in precondition: {uid}, UID in object meta: {pod.uid}"
    if version and version != str(pod.version):
        versions = f"ResourceVersion in precondition: {version}, ResourceVersion in object meta: {pod.version}"
        return f"Precondition failed: {versions}"
    if pod.deleted is not None:
        return f"pod {pod.name} is being deleted, cannot be assigned to a host"
    if pod.node:
        return f'pod {pod.name} is already assigned to node "{pod.node}"'
    return f"pod {pod.name} has non-empty .spec.schedulingGates" if pod.shape.gated else ""
