"""Why a pod is where it is, or is nowhere, and the smallest changes that were seen to help."""

from moorage.answers.why.explaining import explain, why
from moorage.answers.why.values import Why

__all__ = ["Why", "explain", "why"]
