"""What the best and the prescribed setting achieve at one sample size. Search scores are not results."""

import math
from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

from pipeline.core import Setting, Sizes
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
    stopped_trials: int
    """Those of the search trials that were stopped early."""
    search_score: float | None
    learning_rate: float | None
    """Of both settings."""
    best: Outcome | None
    theorem: Outcome | None
    edges: list[str]
    """The dimensions whose range may have held the winner back."""


def compare(study: Study, results: Sequence[TrialResult], n_samples: int) -> Comparison:
    def outcome(phase: Phase, setting: Setting) -> Outcome:
        wanted = (phase, n_samples, setting, "complete")
        fresh = [r for r in results if (r.phase, r.n_samples, r.setting, r.status) == wanted]
        return _outcome(setting.sizes, [r for r in fresh if r.seed in range(study.config.seeds)])

    searched, winner = study.searched(results, n_samples), study.winner(results, n_samples)
    prescribed = study.theorem_setting(n_samples, winner)
    return Comparison(
        n_samples=n_samples,
        search_trials=len(searched),
        stopped_trials=sum(result.status == "stopped" for result in searched),
        search_score=winner.score if winner else None,
        learning_rate=winner.learning_rate if winner else study.config.learning_rate,
        best=outcome("refit", winner.setting) if winner else None,
        theorem=outcome("theorem", prescribed) if prescribed else None,
        edges=_edges(winner, study.space) if winner else [],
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
    if len(rates := axes.get("learning_rate", ())) > 2 and winner.learning_rate in (rates[0], rates[-1]):
        edges.append("learning_rate")
    return edges
