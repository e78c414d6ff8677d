"""The last lines of a run: what was found, in words that need no manual."""

from collections.abc import Iterator

from pipeline.analysis import Slope, Summary, Verdict
from pipeline.wording._phrases import times

_AGREEMENT = {
    Verdict.matches: "The two agree, within ±{tolerance}.",
    Verdict.grows_faster: "So it grows faster than that.",
    Verdict.grows_slower: "So it grows more slowly than that.",
    Verdict.decays_faster: "So it falls faster, which an upper bound allows.",
    Verdict.decays_slower: "So at these n it falls more slowly.",
    Verdict.inconclusive: "This study cannot tell whether the two agree within ±{tolerance}.",
}


def conclusion(summary: Summary) -> list[str]:
    """Nothing, unless some slope has a verdict."""
    if summary.worst_case:
        return list(_growth(summary.slopes["excess_risk"], "the excess risk in the worst case", "Theorem 1's bound is"))
    size = "terms" if "terms" in summary.slopes else "h"
    counted = "terms" if size == "terms" else f"{summary.h_counts}s"
    sentences = [
        *_growth(summary.slopes[size], f"the best number of {counted}", "Theorem 1 prescribes"),
        *_growth(summary.slopes["root_l2"], "the error of the predicted probabilities", "The proof's bound is"),
    ]
    if sentences and (paired := [row for row in summary.sizes if "theorem" in row.error_ratios]):
        ratio = times(paired[-1].error_ratios["theorem"])
        sentences.append(
            f"At n = {paired[-1].n_samples:,}, the theorem's own sizes have {ratio} the best sizes' error."
        )
    return sentences


def _growth(slope: Slope, subject: str, theory: str) -> Iterator[str]:
    if slope.verdict_code in _AGREEMENT and slope.estimate is not None and slope.high is not None:
        yield (
            f"With more data, {subject} {'grows' if slope.estimate > 0 else 'falls'} like n^{slope.estimate:z.3f} "
            f"(±{slope.high - slope.estimate:.3f}). {theory} n^{slope.theory:.3f}. "
            + _AGREEMENT[slope.verdict_code].format(tolerance=slope.tolerance)
        )
