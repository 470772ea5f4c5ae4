"""Typed views of Dynamic Resource Allocation's objects, shared by the scheduler and the controllers."""

CLAIM, TEMPLATE, SLICE, CLASS, RULE = (
    "ResourceClaim",
    "ResourceClaimTemplate",
    "ResourceSlice",
    "DeviceClass",
    "DeviceTaintRule",
)
API_VERSION = "resource.k8s.io/v1"
