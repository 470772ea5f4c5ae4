"""What the API server does to a write before it stores it: defaults, changes, validation and refusals."""

from moorage.admission.chain import ADMISSION_KINDS, Admission
from moorage.admission.limit_ranges import InjectedDefault, injected_defaults
from moorage.admission.request import Admitted

__all__ = ["ADMISSION_KINDS", "Admission", "Admitted", "InjectedDefault", "injected_defaults"]
