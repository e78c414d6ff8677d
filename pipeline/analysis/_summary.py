from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from pipeline.analysis._bootstrap import Interval
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._learning_curve import LearningCurve, learning_curve
from pipeline.analysis._outcomes import Comparison, compare
from pipeline.analysis._slopes import Slope, error_ratios, rival_slopes, slopes
from pipeline.analysis._winner import WinningModel, describe_winner
from pipeline.analysis._worst_case import WorstCase, worst_case
from pipeline.core import RATES, Mode
from pipeline.study import Study
from pipeline.trial import TrialResult


class Summary(BaseModel):
    """summary.json. It follows from the config and trials.csv alone."""

    name: str
    task: str
    bayes_risk: float | None
    mode: Mode
    h_counts: Literal["head", "term"] = "head"
    """What h limits, and `h_used` counts."""
    selected_on: str
    objective: list[str]
    """`selected_on`, and any second one."""
    trials: dict[str, int]
    versions: dict[str, int]
    sizes: list[Comparison]
    slopes: dict[str, Slope]
    rival_slopes: dict[str, Interval]
    """Of the root L2 error of `theorem` and of each baseline."""
    worst_case: WorstCase | None = None
    """For a family of posteriors. Every error in `sizes` is then that on its worst member."""
    learning_curve: LearningCurve | None
    """For real data, as is the next."""
    winning_model: WinningModel | None

    @property
    def largest_tested(self) -> Comparison | None:
        """For real data, the largest n at which the best setting has a test error."""
        return next((row for row in reversed(self.sizes) if "best" in row.test_errors), None)

    @property
    def judged(self) -> dict[str, Slope]:
        """The slopes that are worth showing. A worst case has one."""
        return {name: slope for name, slope in self.slopes.items() if not self.worst_case or name == "excess_risk"}

    def curves(self) -> dict[str, dict[int, float]]:
        """Each figure of the best, prescribed and open settings, by n: `best_nnz`, `theorem_root_l2` and so on.

        `best_h` and `best_L_n` are the series of those slopes. The best setting's own h and L_n may be idle caps, and
        are `best_h_cap` and `best_L_n_cap`.
        """
        curves: dict[str, dict[int, float]] = {}
        for row in self.sizes:
            for setting, outcome in (("best", row.best), ("theorem", row.theorem), ("open", row.open)):
                figures = outcome.model_dump(exclude={"trials"}, exclude_none=True) if outcome else {}
                figures |= {name: rate for name in RATES if outcome and (rate := row.rate_of(setting, name))}
                for name, value in figures.items():
                    curves.setdefault(f"{setting}_{name}", {})[row.n_samples] = value
        for symbol in ("h", "L_n"):
            if any((caps := curves.pop(f"best_{symbol}", {})).values()):  # a classifier of texts has none
                values = self.slopes[symbol].values.items()
                curves[f"best_{symbol}_cap"] = caps
                curves[f"best_{symbol}"] = {n: value.estimate for n, value in values if value.estimate is not None}
        return curves


def summarize(study: Study, results: Sequence[TrialResult]) -> Summary:
    evidence = [Evidence(study, results, n) for n in study.sample_sizes]
    statuses = Counter(result.status for result in results)
    return Summary(
        name=study.config.name,
        task=study.facts.description,
        bayes_risk=study.facts.bayes_risk,
        mode=study.mode,
        h_counts=study.config.learner.h_counts,
        selected_on=study.objective.measure,
        objective=list(study.objective.goals),
        trials={status: statuses[status] for status in ("complete", "failed", "stopped")},
        versions=dict(sorted(Counter(result.version for result in results).items())),
        sizes=[compare(one, error_ratios(one)) for one in evidence],
        slopes=slopes(study, evidence),
        rival_slopes={} if study.takes_worst_case else rival_slopes("root_l2", evidence),
        worst_case=worst_case(evidence, rival_slopes("excess_risk", evidence)) if study.takes_worst_case else None,
        learning_curve=learning_curve(evidence) if study.facts.bayes_risk is None else None,
        winning_model=describe_winner(study, results) if study.facts.bayes_risk is None else None,
    )
