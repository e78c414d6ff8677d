"""What may be said of a slope. docs/method.md gives the reasons."""

from collections.abc import Sequence
from enum import StrEnum, auto

from pipeline.analysis._bootstrap import Interval

# About half the gap between the exponents of neighbouring (p, K).
SIZE_TOLERANCE = 0.06
ERROR_TOLERANCE = 0.035

MARGIN = "margin"
"""In place of a quantity's name: the excess risk against twice the bound's exponent, with twice the tolerance."""

FEWEST_SEEDS = 5
_FEWEST_SIZES = 5
_NARROWEST_SPAN = 16

SIZES = {"h": "Best h", "d_ff": "Best d_ff", "terms": "The best number of terms", "L_n": "The smallest sufficient L_n"}


class Verdict(StrEnum):
    """The code that stands beside a verdict's words, in summary.json and MLflow. Programs should read this."""

    matches = auto()
    grows_faster = auto()
    grows_slower = auto()
    decays_faster = auto()
    decays_slower = auto()
    inconclusive = auto()
    not_identifiable = auto()
    # With the rest, there is no exponent to compare with.
    unknown_smoothness = auto()
    other_variant = auto()
    smoother_task = auto()
    task_sets_rate = auto()
    other_quantity = auto()

    @property
    def has_no_theory(self) -> bool:
        return self in (
            Verdict.unknown_smoothness,
            Verdict.other_variant,
            Verdict.smoother_task,
            Verdict.task_sets_rate,
            Verdict.other_quantity,
        )

    @property
    def is_withheld(self) -> bool:
        return self.has_no_theory or self is Verdict.not_identifiable


_WORDS = {
    Verdict.matches: "Matches the exponent within ±{tolerance} for n in [{sizes[0]:,}, {sizes[1]:,}]",
    Verdict.grows_faster: "{subject} grows faster than the prescription",
    Verdict.grows_slower: "{subject} grows more slowly than the prescription",
    Verdict.decays_faster: "Decays faster than the bound's power; compatible with an upper bound",
    Verdict.decays_slower: "Decays more slowly in this range; this does not contradict Theorem 1",
    Verdict.inconclusive: "Inconclusive",
    Verdict.not_identifiable: "Not identifiable: {obstacle}",
    Verdict.unknown_smoothness: "No verdict: p and K are unknown",
    Verdict.other_variant: "No verdict: the theorem is about the paper's variant alone",
    Verdict.smoother_task: "No verdict: the task is smoother than its (p, K), or may be",
    Verdict.task_sets_rate: "No verdict: the task shrinks with n, so that even a constant shows the bound's power",
    Verdict.other_quantity: "No verdict: the worst case is that of the excess risk alone",
}
_AGAINST_THE_MARGIN = {
    Verdict.decays_faster: "Decays faster than the margin suggests",
    Verdict.decays_slower: "Decays more slowly than the margin suggests",
}


def tolerance(name: str) -> float:
    return SIZE_TOLERANCE if name in SIZES else 2 * ERROR_TOLERANCE if name == MARGIN else ERROR_TOLERANCE


def side(slope: Interval, target: float, tolerance: float) -> int | None:
    """0 if the interval is within the tolerance, -1 or 1 if it is wholly below or above, and otherwise None.

    This is a test of equivalence. Whether the interval holds the target says little: finite-n bias exceeds the noise.
    """
    if slope.low is None or slope.high is None:
        return None
    if target - tolerance <= slope.low and slope.high <= target + tolerance:
        return 0
    return -1 if slope.high < target - tolerance else 1 if slope.low > target + tolerance else None


def judge(name: str, slope: Interval, theory: float) -> Verdict:
    where = side(slope, theory, tolerance(name))
    if not where:
        return Verdict.inconclusive if where is None else Verdict.matches
    if name in SIZES:
        return Verdict.grows_faster if where > 0 else Verdict.grows_slower
    return Verdict.decays_faster if where < 0 else Verdict.decays_slower


def in_words(verdict: Verdict, name: str, sample_sizes: Sequence[int], obstacle: str | None = None) -> str:
    """As summary.json has it. `name` is the quantity, and `sample_sizes` those at which it was fitted."""
    ends = [*sample_sizes[:1], *sample_sizes[-1:]]
    words = _WORDS | _AGAINST_THE_MARGIN if name == MARGIN else _WORDS
    return words[verdict].format(tolerance=tolerance(name), sizes=ends, subject=SIZES.get(name), obstacle=obstacle)


def shortfall(sample_sizes: Sequence[int], n_units: int) -> str | None:
    """What a design lacks for any verdict. Seeds that share one of several functions count once."""
    if len(sample_sizes) < _FEWEST_SIZES or sample_sizes[-1] < _NARROWEST_SPAN * sample_sizes[0]:
        return f"too few sizes ({_FEWEST_SIZES} over a factor of {_NARROWEST_SPAN} are needed)"
    return f"too few seeds or task.draws ({FEWEST_SEEDS} are needed)" if n_units < FEWEST_SEEDS else None
