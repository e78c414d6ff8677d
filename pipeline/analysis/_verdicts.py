"""What may be said of a slope. docs/method.md gives the reasons."""

from collections.abc import Sequence

from pipeline.analysis._bootstrap import Interval

# About half the gap between the exponents of neighbouring (p, K).
SIZE_TOLERANCE = 0.06
ERROR_TOLERANCE = 0.035

FEWEST_SEEDS = 5
_FEWEST_SIZES = 5
_NARROWEST_SPAN = 16

_SIZES = {"h": "Best h", "L_n": "The smallest sufficient L_n"}


def tolerance(name: str) -> float:
    return SIZE_TOLERANCE if name in _SIZES else ERROR_TOLERANCE


def side(slope: Interval, target: float, tolerance: float) -> int | None:
    """0 if the interval is within the tolerance, -1 or 1 if it is wholly below or above, and otherwise None.

    This is a test of equivalence. Whether the interval holds the target says little: finite-n bias exceeds the noise.
    """
    if slope.low is None or slope.high is None:
        return None
    if target - tolerance <= slope.low and slope.high <= target + tolerance:
        return 0
    return -1 if slope.high < target - tolerance else 1 if slope.low > target + tolerance else None


def judge(name: str, slope: Interval, theory: float, sample_sizes: Sequence[int]) -> str:
    where = side(slope, theory, tolerance(name))
    if where is None:
        return "Inconclusive"
    if where == 0:
        return f"Matches the exponent within ±{tolerance(name)} for n in [{sample_sizes[0]:,}, {sample_sizes[-1]:,}]"
    if name in _SIZES:
        return f"{_SIZES[name]} grows {'faster' if where > 0 else 'more slowly'} than the prescription"
    if where < 0:
        return "Decays faster than the bound's power; compatible with an upper bound"
    return "Decays more slowly in this range; this does not contradict Theorem 1"


def shortfall(sample_sizes: Sequence[int], n_seeds: int) -> str | None:
    """What a design lacks for any verdict."""
    if len(sample_sizes) < _FEWEST_SIZES or sample_sizes[-1] < _NARROWEST_SPAN * sample_sizes[0]:
        return f"too few sizes ({_FEWEST_SIZES} over a factor of {_NARROWEST_SPAN} are needed)"
    return f"too few seeds ({FEWEST_SEEDS} are needed)" if n_seeds < FEWEST_SEEDS else None
