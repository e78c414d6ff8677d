"""What a search minimises."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, PlainSerializer

from pipeline.trial import Measure, TrialResult

Goal = Literal[Measure, "nnz"]


class Objective(NamedTuple):
    """A measure of error, and for a Pareto front a second goal."""

    measure: Measure
    second: Goal | None = None

    @property
    def goals(self) -> tuple[Goal, ...]:
        return (self.measure, self.second) if self.second else (self.measure,)

    @property
    def directions(self) -> list[Literal["minimize"]]:
        """As Optuna takes them."""
        return ["minimize" for _ in self.goals]

    def score(self, trial: TrialResult) -> float:
        return trial.value(self.measure)

    def values(self, trial: TrialResult) -> tuple[float, ...]:
        return tuple(trial.value(goal) for goal in self.goals)

    def front(self, trials: Sequence[TrialResult]) -> list[TrialResult]:
        """The trials that no other beats on one goal without losing on the other, best score first."""
        kept: list[TrialResult] = []
        for trial in sorted(trials, key=self.values):
            values = self.values(trial)
            if not kept or values == (last := self.values(kept[-1])) or values[-1] < last[-1]:
                kept.append(trial)
        return kept


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _measure_first(goals: tuple[Goal, ...]) -> tuple[Goal, ...]:
    if goals == ("nnz",):
        raise ValueError(
            "nnz alone is least for an empty model; give an error too, as in [misclassification_risk, nnz]"
        )
    if not 1 <= len(set(goals)) == len(goals) <= 2:
        raise ValueError("give one objective, or a list of two different ones, as in [misclassification_risk, nnz]")
    return tuple(sorted(goals, key=lambda goal: goal == "nnz"))


Goals = Annotated[
    tuple[Goal, ...],
    BeforeValidator(_as_list),
    AfterValidator(_measure_first),
    PlainSerializer(lambda goals: [*goals] if goals[1:] else goals[0]),
]
"""As a config gives them: a name, or a list of two."""
