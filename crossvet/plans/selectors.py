"""`exclude` and `baseline`, which pick cells by their place on the plan's axes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from crossvet.errors import InputError, suggest
from crossvet.plans.plan import AXES, LoadedPlan

Coordinates = Mapping[str, Sequence[str]]
"""For each axis, the names that a cell's value goes by. The first is the one shown."""


class Selectors:
    def __init__(self, plan: LoadedPlan) -> None:
        self._plan = plan
        self._exclusions = [self._by_axis(selector, "exclude") for selector in plan.keys.exclude]
        baseline = plan.keys.baseline
        self._baseline = self._by_axis(baseline, "baseline") if isinstance(baseline, dict) else None
        self._met: defaultdict[str, set[str]] = defaultdict(set)

    def excludes(self, cell: Coordinates) -> bool:
        for axis, names in cell.items():
            self._met[axis].update(names)
        return any(_picks(selector, cell) for selector in self._exclusions)

    def check_each_was_met(self, axes: Collection[str] = AXES) -> None:
        """A slip in a value would otherwise run, for hours, the very cells that were to be left out."""
        for selector in (*self._exclusions, self._baseline or {}):
            for axis, values in selector.items():
                unknown = set(values) - self._met[axis]
                if unknown and axis in axes and not self._is_overridden(axis):
                    hint = suggest(min(unknown), self._met[axis]) if self._met[axis] else "Remove it."
                    raise InputError(f"{self._plan.place}: the plan has no {axis} '{min(unknown)}'. {hint}")

    def baselines(self, cells: Sequence[Coordinates]) -> list[int]:
        """The places of the cells that the plan's `baseline` picks."""
        if self._baseline is None:
            return []
        picked = [index for index, cell in enumerate(cells) if _picks(self._baseline, cell)]
        if not picked and not any(map(self._is_overridden, self._baseline)):
            raise InputError(f"{self._plan.place}: the baseline is excluded. Choose another.")
        return picked

    def _is_overridden(self, axis: str) -> bool:
        return self._plan.overrides(axis) or self._plan.overrides(f"{axis}s")

    def _by_axis(self, selector: Coordinates, key: str) -> Coordinates:
        axes = {axis if axis in AXES else axis.removesuffix("s"): values for axis, values in selector.items()}
        if unknown := axes.keys() - AXES:
            raise InputError(
                f"{self._plan.place}: '{key}' has no axis '{min(unknown)}'. {suggest(min(unknown), AXES)}"
            )
        return axes


def _picks(selector: Coordinates, cell: Coordinates) -> bool:
    return all(not set(values).isdisjoint(cell.get(axis, ())) for axis, values in selector.items())
