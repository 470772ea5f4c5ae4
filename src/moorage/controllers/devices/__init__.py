"""The controllers of Dynamic Resource Allocation."""

from moorage.controllers.devices import claims, taints

CONTROLLER = (claims.CONTROLLER, taints.CONTROLLER)
