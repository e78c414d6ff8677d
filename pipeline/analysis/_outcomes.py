"""What the best and the prescribed setting achieve at one sample size. Search scores are not results."""

import math
from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

from pipeline.core import Sizes
from pipeline.study import Space, Study
from pipeline.trial import Phase, TrialResult

_AVERAGED = ("nnz", "h_used", "misclassification_risk", "excess_risk", "brier")
_NEARLY = 0.9


class Outcome(BaseModel):
    """One setting, and its means over the fresh seeds on test data. Those are None until a seed is complete."""

    h: int
    I: int
    N: int
    L_n: int
    d_ff: int
    trials: list[str]
    nnz: float | None = None
    h_used: float | None = None
    misclassification_risk: float | None = None
    excess_risk: float | None = None
    root_l2: float | None = None
    brier: float | None = None


class Comparison(BaseModel):
    n_samples: int
    search_trials: int
    search_score: float | None
    best: Outcome | None
    theorem: Outcome | None
    edges: list[str]
    """The sizes whose range may have held the winner back."""


def compare(study: Study, results: Sequence[TrialResult], n_samples: int) -> Comparison:
    def outcome(phase: Phase, sizes: Sizes) -> Outcome:
        wanted = (phase, n_samples, sizes, "complete")
        fresh = [r for r in results if (r.phase, r.n_samples, r.sizes, r.status) == wanted]
        return _outcome(sizes, [r for r in fresh if r.seed in range(study.config.seeds)])

    winner, prescribed = study.winner(results, n_samples), study.prescription(n_samples)
    return Comparison(
        n_samples=n_samples,
        search_trials=len(study.searched(results, n_samples)),
        search_score=winner.score if winner else None,
        best=outcome("refit", winner.sizes) if winner else None,
        theorem=outcome("theorem", prescribed) if prescribed else None,
        edges=_edges(winner, study.config.space) if winner else [],
    )


def _outcome(sizes: Sizes, fresh: list[TrialResult]) -> Outcome:
    fresh = sorted(fresh, key=lambda result: result.seed or 0)
    present = fresh[0].metrics if fresh else {}
    means = {name: fmean(result.metrics[name] for result in fresh) for name in _AVERAGED if name in present}
    if "root_l2" in present:
        means["root_l2"] = math.sqrt(fmean(result.metrics["root_l2"] ** 2 for result in fresh))
    return Outcome.model_validate({**sizes.by_symbol(), **means, "trials": [result.key for result in fresh]})


def _edges(winner: TrialResult, space: Space) -> list[str]:
    """A size is at its upper edge only if the winner uses it up; an idle cap holds nothing back."""
    edges, axes = [], space.axes()
    for symbol, used in (("h", winner.h_used), ("L_n", winner.nnz)):
        axis, chosen = axes[symbol], getattr(winner, symbol)
        if (used or 0) >= _NEARLY * axis[-1] or (chosen == axis[0] and len(axis) > 1 and chosen > 1):
            edges.append(symbol)
    return edges
