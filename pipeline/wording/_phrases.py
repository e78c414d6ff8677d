"""How numbers and quantities are spelled."""

from collections.abc import Callable, Iterable

from pipeline.analysis import Interval, Summary
from pipeline.core import Verbatim as Verbatim

Rows = list[list[str]]

NOTHING = "-"
ERRORS = {
    "root_l2": "root L2 error",
    "excess_risk": "excess risk",
    "misclassification_risk": "test error",
    "brier": "Brier score",
}
CLASSIFIERS = {
    "best": "best setting",
    "theorem": "Theorem 1's setting",
    "open": "open-size fit",
    "constant": "majority class",
    "logistic": "logistic regression",
    "boosting": "gradient boosting",
    "neighbours": "nearest neighbours",
    "tfidf": "TF-IDF",
}


def quantity(name: str, summary: Summary) -> str:
    """What a slope is of. Without profiles, nothing shows which h is best or which L_n suffices."""
    is_profiled = any(row.profiles for row in summary.sizes)
    used = {"h": f"{summary.h_counts}s used", "L_n": "nonzeros used"}
    sizes = {"h": "best h", "L_n": "sufficient L_n"} if is_profiled else used
    return (sizes | ERRORS)[name]


def number(value: float | None, spec: str = ",.0f") -> str:
    return NOTHING if value is None else format(value, spec)


def error(value: float | None) -> str:
    """Only zero reads as zero."""
    if value is None or value >= 0.001:
        return number(value, ".4f")
    return f"{value:.1e}".replace("e-0", "e-") if value else "0"


def percent(value: float | None) -> str:
    return number(value, ".2%")


def exponent(value: float | None) -> str:
    return number(value, "+z.3f")


def span(interval: Interval, spell: Callable[[float | None], str] = exponent) -> str:
    return NOTHING if interval.low is None else f"{spell(interval.low)} to {spell(interval.high)}"


def with_span(interval: Interval, spell: Callable[[float | None], str] = exponent) -> str:
    return spell(interval.estimate) + ("" if interval.low is None else f" ({span(interval, spell)})")


def at(sample_sizes: Iterable[int]) -> str:
    return "n = " + "; ".join(f"{n:,}" for n in sample_sizes)


def counted(count: int, noun: str) -> str:
    return f"one {noun}" if count == 1 else f"{count:,} {noun}s"
