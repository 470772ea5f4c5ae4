"""Everything that differs between Kubernetes versions, as data. Code asks by meaning and never compares versions."""

import re
from collections.abc import Iterable, Mapping

from moorage.model.errors import InputError, Problem

VERSIONS = ("1.34", "1.35", "1.36")
PATCH_LEVELS = {"1.34": "1.34.3", "1.35": "1.35.6", "1.36": "1.36.3"}  # the releases that we are held against
DEFAULT_VERSION = VERSIONS[-1]

# One letter for each version: + on, - off, L locked on, . absent.
_GATES = {
    "ClearingNominatedNodeNameAfterBinding": "-++",
    "DRAAdminAccess": "++L",
    "DRAConsumableCapacity": "--+",
    "DRADeviceBindingConditions": "--+",
    "DRADeviceTaintRules": ".--",
    "DRADeviceTaints": "--+",
    "DRAExtendedResource": "--+",
    "DRAListTypeAttributes": "..-",
    "DRANodeAllocatableResources": "..-",
    "DRAPartitionableDevices": "--+",
    "DRAPrioritizedList": "+++",
    "DRAResourceClaimDeviceStatus": "+++",
    "DRAResourceClaimGranularStatusAuthorization": "..+",
    "DRAResourcePoolStatus": "..-",
    "DRASchedulerFilterTimeout": "+++",
    "DRAWorkloadResourceClaims": "..-",
    "DeploymentReplicaSetTerminatingReplicas": "-++",
    "DynamicResourceAllocation": "+LL",
    "GangScheduling": ".--",
    "GenericWorkload": ".--",
    "ImageVolume": "-+L",
    "InPlacePodLevelResourcesVerticalScaling": ".-+",
    "InPlacePodVerticalScaling": "+LL",
    "MaxUnavailableStatefulSet": "---",
    "MutablePodResourcesForSuspendedJobs": ".-+",
    "MutableSchedulingDirectivesForSuspendedJobs": ".-+",
    "MutatingAdmissionPolicy": "--+",
    "NodeDeclaredFeatures": ".-+",
    "NominatedNodeNameForExpectation": "-++",
    "OpportunisticBatching": ".++",
    "PodLevelResources": "+++",
    "PodTopologyLabelsAdmission": "-++",
    "RestartAllContainersOnContainerExits": ".-+",
    "SchedulerAsyncAPICalls": "---",
    "SchedulerAsyncPreemption": "+++",
    "SchedulerPopFromBackoffQ": "+++",
    "SchedulerQueueingHints": "LLL",
    "StorageCapacityScoring": "---",
    "TaintTolerationComparisonOperators": ".--",
    "TopologyAwareWorkloadScheduling": "..-",
    "UserNamespacesHostNetworkSupport": ".--",
    "VolumeLimitScaling": ".--",
    "WorkloadAwarePreemption": "..-",
    "WorkloadWithJob": "..-",
}
# Gates that change placement in ways that we don't model.
UNMODELLED_GATES = ("DRAListTypeAttributes", "DRANodeAllocatableResources", "DRAWorkloadResourceClaims")

# Behaviour that changed without a gate.
_BEHAVIOURS = {
    "balance_is_relative": "--+",
    "budget_refusals_name_failures": "-++",
    "counters_have_own_slices": "-++",
    "csi_driver_must_opt_in": "--+",
    "custom_rules_show_values": "-++",
    "declared_features_are_unnamed": "--+",
    "device_capacity_check_strays": "+--",
    "device_classes_keep_implicit_name": "-++",
    "device_search_moves_on": "--+",
    "device_tolerations_are_copied": "-++",
    "devices_are_scored": "-++",
    "extended_resources_use_dra_at_zero": "-++",
    "group_cycle": "--+",
    "image_volumes_are_scored": "--+",
    "incomplete_pools_offer_nothing": "-++",
    "init_containers_reuse_devices": "-++",
    "invalid_pools_reject_nodes": "-++",
    "portworx_volumes_always_count": "--+",
    "stateful_events_are_capitalized": "-++",
    "terminating_victims_are_skipped": "-++",
}
# The gates that a cluster evidently has on if it holds objects of a kind.
_EVIDENCE = {
    "DeviceTaintRule": ("DRADeviceTaints", "DRADeviceTaintRules"),
    "MutatingAdmissionPolicy": ("MutatingAdmissionPolicy",),
    "PodGroup": ("GenericWorkload", "GangScheduling"),
    "Workload": ("GenericWorkload", "GangScheduling"),
}


def minor_version(text: str) -> str | None:
    """`1.34` of `v1.34.3-eks-1`."""
    found = re.match(r"v?(\d+\.\d+)(?![\w])", text.strip())
    return found[1] if found else None


class Features:
    """A version with its gates: `features["PodLevelResources"]`, `features["balance_is_relative"]`."""

    def __init__(self, version: str = DEFAULT_VERSION, gates: Mapping[str, bool] | None = None) -> None:
        minor = minor_version(version)
        if minor not in VERSIONS:
            fix = f"choose one of {', '.join(VERSIONS)}"
            raise InputError(Problem(problem=f'Kubernetes "{version}" is not a version that moorage models', fix=fix))
        self.version: str = minor
        self.minor = int(minor.partition(".")[2])
        self.chosen = dict(gates or {})
        self._marks = {name: marks[VERSIONS.index(minor)] for name, marks in (_GATES | _BEHAVIOURS).items()}
        self._on = {name: mark in "+L" for name, mark in self._marks.items()}
        for name, on in self.chosen.items():
            if self._marks.get(name) == "L" and not on:
                problem = f"the gate {name} is locked on in Kubernetes {minor}"
                raise InputError(Problem(problem=problem, fix="leave it out of the feature gates"))
            if self.knows(name):
                self._on[name] = on

    def __getitem__(self, name: str) -> bool:
        return self._on[name]

    def knows(self, gate: str) -> bool:
        """Whether this version has the gate, and it bears on placement."""
        return gate in _GATES and self._marks[gate] != "."

    def evident(self, kinds: Iterable[str]) -> dict[str, str]:
        """Gates that are off and were not chosen, but that objects of these kinds prove on; each with its proof."""
        shown = {gate: kind for kind in kinds for gate in _EVIDENCE.get(kind, ())}
        return {g: kind for g, kind in shown.items() if self.knows(g) and not self[g] and g not in self.chosen}

    def carried_to(self, version: str) -> dict[str, bool]:
        """The chosen gates that a later version still lets one choose."""
        column = VERSIONS.index(version)
        return {gate: on for gate, on in self.chosen.items() if gate in _GATES and _GATES[gate][column] in "+-"}

    def turned_on_since(self, earlier: "Features") -> list[str]:
        return [gate for gate in _GATES if self[gate] and not earlier[gate]]

    def with_every_gate(self) -> "Features":
        return self.turning_on(_GATES)

    def turning_on(self, gates: Iterable[str]) -> "Features":
        return Features(self.version, self.chosen | dict.fromkeys(gates, True))
