"""The CEL runtime, cel-expr-python. Nothing else imports it."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import product
from typing import Any

from cel_expr_python import cel

from moorage.model.cel.errors import CannotEvaluate, CelError
from moorage.model.cel.functions import FUNCTIONS
from moorage.model.cel.values import NO_OVERLOAD

MOST_STEPS = 10_000  # the runtime's own bound on the loop steps of one evaluation
_EXTENSIONS = ("bindings", "lists", "optional", "regex", "sets", "strings", "two-var-comprehensions")
_SIGNATURE = re.compile(r"(\w+) (\.?)([\w.]+)\((.*)\)")
_STATUS = re.compile(r"^[A-Z_]+: (?:ERROR: <input>:\d+:\d+: )?| \[[A-Z_]+\]$| \(in container ''\)")
_IN_KUBERNETES_WORDS = (
    (r'Key not found in map : "?(.*?)"?', r"no such key: \1"),
    (r"Index error: index=(-?\d+).*", r"index out of bounds: \1"),
    (r"No matching overloads found.*", NO_OVERLOAD),
    (r"divide by zero", "division by zero"),
    (r"cannot convert string to (int|double|uint)", r"type conversion error from 'string' to '\1'"),
)
# Kubernetes lets `has` and `.?` ask anything for a field. This runtime fails, without saying which was used.
_SELECTS_FROM_SCALAR = ("Applying SELECT to non-message type", "found : _?._", "found : _[?_]")


@cache
def _functions() -> list[cel.FunctionDecl]:
    overloads: dict[str, list[cel.Overload]] = {}
    for signature, function in FUNCTIONS.items():
        result, dot, name, parameters = _SIGNATURE.findall(signature)[0]
        for kinds in product(*(parameter.split("|") for parameter in parameters.split())):
            returned, *taken = (getattr(cel.Type, kind.upper()) for kind in (result, *kinds))
            overload = cel.Overload(f"{dot}{name}{kinds}", returned, taken, bool(dot), function)
            overloads.setdefault(name, []).append(overload)
    return [cel.FunctionDecl(name, found) for name, found in overloads.items()]


@lru_cache(maxsize=16)
def _environment(variables: tuple[str, ...]) -> cel.Env:
    config = "extensions:\n" + "".join(f"- {{name: {name}, version: latest}}\n" for name in _EXTENSIONS)
    declared = dict.fromkeys(variables, cel.Type.DYN)
    return cel.NewEnv(config=cel.NewEnvConfigFromYaml(config), variables=declared, functions=_functions())


@lru_cache(maxsize=4096)
def compiled(text: str, variables: tuple[str, ...]) -> cel.Expression:
    try:
        return _environment(variables).compile(text)
    except RuntimeError as error:
        raise CannotEvaluate(f"it does not compile: {_STATUS.sub('', str(error).splitlines()[0])}") from None


def is_optional(expression: cel.Expression) -> bool:
    return bool(expression.return_type().name().startswith("optional_type"))


def activation(variables: tuple[str, ...], data: Mapping[str, Any]) -> cel.Activation:
    return _environment(variables).Activation(data=data)


def run(expression: cel.Expression, data: cel.Activation) -> Any:
    try:
        result = expression.eval(data)
        value = result.plain_value()
    except (RuntimeError, SystemError, MemoryError) as error:
        if "Iteration budget" in str(error):
            raise CannotEvaluate(f"it takes more than {MOST_STEPS:,} loop steps") from None
        raise CannotEvaluate(f"the CEL runtime gave up: {_STATUS.sub('', str(error))}") from None
    if type(value) is not str or result.type() != cel.Type.ERROR:  # an error's plain value is its text
        return value
    message = _STATUS.sub("", str(value))
    if any(mark in message for mark in _SELECTS_FROM_SCALAR):
        raise CannotEvaluate("it asks for a field of something that has none")
    for pattern, words in _IN_KUBERNETES_WORDS:
        if found := re.fullmatch(pattern, message):
            raise CelError(found.expand(words))
    raise CelError(message)


def regex_matches(text: str, pattern: str) -> list[str]:
    """By the runtime's RE2, which reads patterns as Go does and takes linear time."""
    mark = next(chr(code) for code in range(0xE000, 0x110000) if chr(code) not in text)
    data = {"text": text, "pattern": pattern, "marks": f"{mark}\\0{mark}"}
    marking = compiled("regex.replace(text, pattern, marks)", tuple(data))
    try:
        marked: str = run(marking, activation(tuple(data), data))
    except CelError as error:
        raise ValueError(f"Illegal regex: {error}") from None
    return marked.split(mark)[1::2]
