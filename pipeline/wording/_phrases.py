"""How numbers and quantities are spelled."""

import math
from collections.abc import Callable, Iterable
from typing import Self

from pipeline.analysis import Interval, Summary
from pipeline.core import NO_LIMIT
from pipeline.core import Verbatim as Verbatim
from pipeline.study import Objective, Study
from pipeline.trial import ERROR_RATES

Rows = list[list[str]]

NOTHING = "-"
ERRORS = {
    "root_l2": "root L2 error",
    "excess_risk": "excess risk",
    "misclassification_risk": "misclassification risk",
    "brier": "Brier score",
    "log_loss": "log loss",
}
HEADINGS = {  # of their columns
    "misclassification_risk": "risk",
    "excess_risk": "excess",
    "root_l2": "root L2",
    "brier": "Brier",
    "log_loss": "log loss",
}
EXCESSES = {  # what `TrialResult.excess` is, for each
    **dict.fromkeys(["root_l2", "brier"], "squared L2 error"),
    **dict.fromkeys(ERROR_RATES, "excess risk"),
    "log_loss": "excess log loss",
}
SIZES = {"h": "heads", "I": "copies", "N": "layers", "L_n": "nonzeros", "d_ff": "hidden units"}
CLASSIFIERS = {
    "best": "best setting",
    "theorem": "Theorem 1's setting",
    "open": "open-size fit",
    "constant": "majority class",
    "logistic": "logistic regression",
    "boosting": "gradient boosting",
    "tuned_boosting": "tuned boosting",
    "mlp": "tuned perceptron",
    "holdout": "h from held-out labels",
    "penalized": "the learner's own sizes",
    "neighbours": "nearest neighbours",
    "tfidf": "TF-IDF",
}


class Number(str):
    """A figure as it is shown, with all its digits for a CSV."""

    value: float | None

    @classmethod
    def of(cls, value: float | None, shown: str) -> Self:
        number = cls(shown)
        number.value = value
        return number


def goals(objective: Objective) -> str:
    return " and ".join(ERRORS.get(goal, "nonzeros") for goal in objective.goals)


def quantity(name: str, summary: Summary) -> str:
    """What a slope is of. Without profiles, nothing shows which h is best or which L_n suffices."""
    is_profiled = any(row.profiles for row in summary.sizes)
    used = {"h": f"{summary.h_counts}s used", "L_n": "nonzeros used"}
    sizes = {"h": "best h", "d_ff": "best d_ff", "terms": "best terms", "L_n": "sufficient L_n"}
    if summary.worst_case and name == "excess_risk":
        return "worst excess risk"
    return (sizes | ({} if is_profiled else used) | ERRORS)[name]


def number(value: float | None, spec: str = ",.0f") -> str:
    return Number.of(value, NOTHING if value is None else format(value, spec))


def size(value: float | None, spec: str = ",.0f") -> str:
    return "none" if value == NO_LIMIT else number(value, spec)


def measured(name: str, value: float | None) -> str:
    """An error rate is a percentage wherever it is shown."""
    return percent(value) if name in ERROR_RATES else error(value)


def error(value: float | None) -> str:
    """Only zero reads as zero."""
    if value is None or value >= 0.001:
        return number(value, ".4f")
    return Number.of(value, f"{value:.1e}".replace("e-0", "e-") if value else "0")


def percent(value: float | None) -> str:
    """With two decimals, or with more if it takes those to show two digits."""
    decimals = max(2, -1 - math.floor(math.log10(value))) if value and value > 0 else 2
    return number(value, f"z.{min(decimals, 6)}%")


def exponent(value: float | None) -> str:
    return number(value, "+z.3f")


def span(interval: Interval, spell: Callable[[float | None], str] = exponent) -> str:
    return NOTHING if interval.low is None else f"{spell(interval.low)} to {spell(interval.high)}"


def with_span(interval: Interval, spell: Callable[[float | None], str] = exponent) -> str:
    return spell(interval.estimate) + ("" if interval.low is None else f" ({span(interval, spell)})")


def times(ratio: Interval) -> str:
    interval = f" (95% interval {span(ratio, lambda end: number(end, '.2f'))})" * (ratio.low is not None)
    return f"{ratio.estimate:.2f} times{interval}"


def seeds(study: Study) -> str:
    """The fewest and the most fresh seeds that a size has."""
    counts = sorted(map(study.n_seeds, study.sample_sizes))
    return " to ".join(dict.fromkeys(map(number, (counts[0], counts[-1]))))


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def at(sample_sizes: Iterable[int]) -> str:
    return "n = " + "; ".join(f"{n:,}" for n in sample_sizes)


def counted(count: int, noun: str) -> str:
    return f"one {noun}" if count == 1 else f"{count:,} {noun}s"
