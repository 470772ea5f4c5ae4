"""The API's kinds of patch. Each returns a new raw object, which may share parts with its arguments, or raises Refusal.

Who owns which field, and server-side apply, are in `managers`.
"""

from moorage.model.patch.fields import apply_merge, atomics_in
from moorage.model.patch.plain import json_patch, merge_patch
from moorage.model.patch.strategic import strategic_patch
from moorage.model.patch.three_way import client_side_apply

__all__ = [
    "apply_merge",
    "atomics_in",
    "client_side_apply",
    "json_patch",
    "merge_patch",
    "strategic_patch",
]
