"""Small linear and integer programs, handed to HiGHS."""

from collections.abc import Iterable

_MOST_BRANCHES = 200  # not a time limit, which would make the answer depend on the machine


class Program:
    """Minimises the cost. Variables are numbered, and none is negative."""

    def __init__(self) -> None:
        import highspy

        self._highspy, self._highs = highspy, highspy.Highs()  # type: ignore[no-untyped-call]
        self._highs.silent()
        self._highs.setOptionValue("mip_max_nodes", _MOST_BRANCHES)
        self._highs.setOptionValue("threads", 1)
        self._whole = False

    def variable(self, cost: float = 0, most: float = float("inf"), whole: bool = False) -> int:
        self._highs.addCol(cost, 0, most, 0, [], [])
        index: int = self._highs.getNumCol() - 1
        if whole:
            self._whole = True
            self._highs.changeColIntegrality(index, self._highspy.HighsVarType.kInteger)
        return index

    def at_most(self, terms: Iterable[tuple[int, float]], limit: float) -> None:
        weights = {index: weight for index, weight in terms if weight}
        self._highs.addRow(-float("inf"), limit, len(weights), list(weights), list(weights.values()))

    def solve(self) -> tuple[list[float], float]:
        """The best values found, and a cost that none can beat."""
        self._highs.run()
        info = self._highs.getInfo()
        bound = info.mip_dual_bound if self._whole else info.objective_function_value
        return list(self._highs.getSolution().col_value), bound
