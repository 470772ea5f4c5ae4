"""A bound on what one evaluation builds, which stands in for Kubernetes' cost limit. The runtime has none.

Values outgrow their sources in two ways: through a few functions, and by being named and then used more than once.
"""

from itertools import pairwise
from threading import local

MOST_BUILT = 10_000_000  # characters. Kubernetes allows a cost of 1,000,000, and charges 0.1 for each.
_ELEMENT = 10  # and 1 for each element of a range

_COLLECTING = {"map", "transformList", "transformMap", "transformMapEntry"}
_NAMING = {*_COLLECTING, "all", "bind", "exists", "existsOne", "exists_one", "filter", "optFlatMap", "optMap", "sortBy"}
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_WEAKER_THAN_PLUS = {",", "?", ":", "&&", "||", "==", "!=", "<", "<=", ">", ">=", "in"}
# A value is weighed as text, inside the runtime: handing an optional to Python can crash it. `|| true` forgives one
# that has no text, and `[it][1]` is an error of the right type.
_WEIGHED = ", (budget.spend(size('%s'.format([dyn(it)]))) < 0 || true) && budget.holds() ? it : [it][1])"


class Budget(local):
    left = MOST_BUILT

    def spend(self, amount: int) -> int:
        self.left -= max(amount, 0)
        if self.left < 0:
            raise ValueError("cost limit exceeded")
        return amount


BUDGET = Budget()


def replace(text: str, old: str, new: str, most: int = -1) -> str:
    times = text.count(old) if most < 0 else min(text.count(old), most)
    BUDGET.spend(len(text) + times * (len(new) - len(old)))
    return text.replace(old, new, most)


def elements(count: int) -> int:
    BUDGET.spend(_ELEMENT * count)
    return count


def metered(words: list[str]) -> list[str]:
    """The same expression, weighing each sum, list or map that it makes of a value that it named."""
    named = set()
    for index, word in enumerate(words):
        if word in _NAMING and words[index + 1 : index + 2] == ["("]:
            named.update(words[index + 2 : index + (5 if words[index + 5 : index + 6] == [","] else 3) : 2])
    out: list[str] = []
    # For each open bracket: where its current operand starts, whether that builds, and whether it is part of a literal
    # that is weighed whole. Weighing those too would soon pass the runtime's limit on nesting.
    operands = [(0, False, False)]
    followers = _followers(words)

    def end_operand() -> bool:
        start, builds, covered = operands.pop()
        if builds and not covered and not named.isdisjoint(out[start:]) and out[start - 2 : start] != ["has", "("]:
            out[start:] = ["cel.bind(it,", *out[start:], _WEIGHED]
        return covered

    for index, (before, word) in enumerate(pairwise([",", *words])):
        literal = word == "{" or (word == "[" and before in (*_WEAKER_THAN_PLUS, "(", "[", "+"))
        if word == "+" or literal or (word == "(" and before in _COLLECTING):
            operands[-1] = operands[-1][0], True, operands[-1][2]
        if word in _WEAKER_THAN_PLUS and before != ".":
            covered = end_operand()
            operands.append((len(out) + 1, False, covered))
        elif word in _OPENERS:
            operands.append((len(out) + 1, False, literal and followers.get(index) not in (".", "[")))
        elif word in _CLOSERS and operands[1:]:
            end_operand()
        out.append(word)
    end_operand()
    return out


def _followers(words: list[str]) -> dict[int, str]:
    """For each opening bracket, the word after the one that closes it."""
    found, still_open = {}, []
    for index, (word, following) in enumerate(pairwise(words)):
        if word in _OPENERS:
            still_open.append(index)
        elif word in _CLOSERS and still_open:
            found[still_open.pop()] = following
    return found
