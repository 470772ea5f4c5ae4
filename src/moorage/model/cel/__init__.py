"""CEL with Kubernetes' libraries. The runtime is loaded when the first expression is evaluated.

    program = compile_cel("device.size.isLessThan(quantity('1Gi'))", ("device",))
    program.evaluate({"device": {"size": quantity_value("512Mi")}})     # True
    program.reads                                                       # {("device", "size")}

Data is plain JSON values (no dict subclasses). A `CelError` is one that Kubernetes would meet too. `CannotEvaluate`
says nothing about what Kubernetes would do, so it must end as a doubt.
"""

from moorage.model.cel.errors import CannotEvaluate, CelError
from moorage.model.cel.program import Program, compile_cel
from moorage.model.cel.values import quantity_value, semver_value

__all__ = ["CannotEvaluate", "CelError", "Program", "compile_cel", "quantity_value", "semver_value"]
