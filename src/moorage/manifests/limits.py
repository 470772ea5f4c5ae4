"""How much a file may ask of us, and the error for one that cannot be read."""

DEEPEST = 200  # levels of nesting
MOST_ALIASED = 1_000_000  # values that YAML aliases may repeat in one file


class Unreadable(Exception):
    def __init__(self, problem: str, line: int | None = None, fix: str = "") -> None:
        super().__init__(problem)
        self.problem, self.line, self.fix = problem, line, fix

    @classmethod
    def too_deep(cls, line: int | None = None) -> "Unreadable":
        return cls(f"it is nested more than {DEEPEST} levels deep", line, "flatten it")
