"""Devices and their claims."""

from proof.controlplane import Object
from proof.labs.admin import Cluster, lab
from proof.labs.parts import NO_HELP, TAINTED, deployment, manifest, pod, toleration


@lab()
def device_taints(k: Cluster) -> None:
    """Take one GPU out of service while its node and its neighbour carry on."""
    api, driver = "resource.k8s.io/v1", "gpu.example.com"

    def claimant(name: str, **request: object) -> list[Object]:
        devices = {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"} | request}]}
        claims = [{"name": "gpu", "resourceClaimName": name}]
        return [manifest(api, "ResourceClaim", name, spec={"devices": devices}), pod(name, resourceClaims=claims)]

    def rule(name: str, device: str, effect: str) -> Object:
        spec = {
            "deviceSelector": {"driver": driver, "pool": "rack", "device": device},
            "taint": {"key": f"{driver}/{name}", "value": "true", "effect": effect},
        }
        return manifest("resource.k8s.io/v1alpha3", "DeviceTaintRule", name, spec=spec)

    def device_of(claim: str) -> str:
        return f"get resourceclaim {claim} -o jsonpath={{.status.allocation.devices.results[*].device}}"

    pool = {"name": "rack", "generation": 1, "resourceSliceCount": 1}
    inventory = {"driver": driver, "nodeName": "kind-worker", "pool": pool}
    selector = {"cel": {"expression": f"device.driver == '{driver}'"}}
    k.apply(
        manifest(api, "DeviceClass", "gpu", spec={"selectors": [selector]}),
        manifest(api, "ResourceSlice", "gpus", spec=inventory | {"devices": [{"name": "gpu-0"}, {"name": "gpu-1"}]}),
        rule("reserved", "gpu-0", "NoSchedule"),
    )
    k.says("get resourceslices", f"NAME NODE DRIVER POOL AGE\ngpus kind-worker {driver} rack ...")
    k.apply(*claimant("ordinary"))
    k.placed("ordinary", {"kind-worker": 1})
    k.says(device_of("ordinary"), "gpu-1")
    k.apply(*claimant("waiting"))
    k.pending(
        "waiting",
        f"0/3 nodes are available: 1 {TAINTED}, 2 cannot allocate all claims. "
        f"still not schedulable, preemption: 0/3 nodes are available: 3 {NO_HELP}.",
    )
    k.apply(*claimant("entitled", tolerations=[toleration(f"{driver}/reserved")]))
    k.placed("entitled", {"kind-worker": 1})
    k.says(device_of("entitled"), "gpu-0")
    k.says(
        "get resourceclaims",
        "NAME STATE AGE\nentitled allocated,reserved ...\nordinary allocated,reserved ...\nwaiting pending ...",
    )

    k.run("delete pod waiting")
    k.apply(rule("faulty", "gpu-1", "NoExecute"))
    k.placed("ordinary", {})
    k.shows("get events", "Normal DeviceTaintManagerEviction pod/ordinary Marking for deletion")
    k.until("get resourceclaim ordinary --no-headers", "ordinary pending ...")
    k.placed("entitled", {"kind-worker": 1})
    k.run("delete devicetaintrule faulty")
    k.apply(*claimant("waiting"))
    k.placed("waiting", {"kind-worker": 1})
    k.says(device_of("waiting"), "gpu-1")


@lab()
def claim_templates(k: Cluster) -> None:
    api, pool = "resource.k8s.io/v1", {"name": "rack", "generation": 1, "resourceSliceCount": 1}
    devices = [{"name": "gpu-0"}, {"name": "gpu-1"}]
    wish = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}
    inventory = {"driver": "gpu.example.com", "nodeName": "kind-worker2", "pool": pool, "devices": devices}
    k.apply(
        manifest(api, "DeviceClass", "gpu", spec={}),
        manifest(api, "ResourceSlice", "gpus", spec=inventory),
        manifest(api, "ResourceClaimTemplate", "one-gpu", spec={"spec": wish}),
        deployment("infer", 3, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]),
    )
    k.placed("infer", {"kind-worker2": 2, "Pending": 1})
    k.shows("get resourceclaims", "infer-...-gpu-... allocated,reserved", "infer-...-gpu-... pending")
    k.says(
        "get resourceslices --field-selector spec.nodeName=kind-worker2 -o name", "resourceslice.resource.k8s.io/gpus"
    )
    k.run("scale deployment infer --replicas=1")
    k.until("get resourceclaims --no-headers", "infer-... allocated,reserved ...")
    k.run("delete deployment infer")
    k.until("get resourceclaims -o name", "")
