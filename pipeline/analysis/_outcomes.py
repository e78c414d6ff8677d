"""For each sample size: the best setting found, the theorem's, and how each did on fresh seeds."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from pydantic import BaseModel

from pipeline.analysis._bands import ProfileReading, read
from pipeline.analysis._bootstrap import Interval
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._test_errors import mean_test_error
from pipeline.core import USED_UP, Sizes
from pipeline.trial import Phase, TrialResult

_AVERAGED = ("nnz", "h_used", "misclassification_risk", "excess_risk", "brier")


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


class Skipped(BaseModel):
    phase: Phase
    setting: str
    reason: str


class Comparison(BaseModel):
    n_samples: int
    search_trials: int
    stopped_trials: int
    """Those of the search trials that were stopped early."""
    failed_trials: dict[Phase, int]
    search_score: float | None
    winner: dict[str, int] | None
    """The search's sizes. With `profile.reselect`, `best` may have others."""
    winner_score: float | None
    """Its score on data sets that did not choose it: the profiles' seeds, or else the fresh ones."""
    learning_rate: float | None
    """Of both settings."""
    penalty: float | None
    """Of the best setting, if the search could choose one."""
    variant: str | None
    """Of the best setting, if the learner has variants."""
    best: Outcome | None
    theorem: Outcome | None
    baselines: dict[str, Outcome]
    test_errors: dict[str, Interval]
    """For real data: of `best`, `theorem` and each baseline."""
    nnz_total: dict[str, float]
    """For several classes: of all the encoders of `best` and of `theorem`, whose own nnz is the largest one's."""
    profiles: dict[str, ProfileReading]
    edges: list[str]
    """The dimensions whose range may have held the result back."""
    skipped: list[Skipped]


def compare(evidence: Evidence) -> Comparison:
    winner, best, prescribed, profiles = evidence.winner, evidence.best, evidence.prescribed, evidence.profiles
    config, skipped = evidence.study.config, list(_skipped(evidence))
    stopped = [trial for trial in evidence.searched if trial.status == "stopped" and not trial.refusal]
    baselines = {str(name): evidence.of_baseline(name) for name in config.baselines or ()}
    fresh = {"best": evidence.refits, "theorem": evidence.fresh("theorem", prescribed), **baselines}
    facts, fresh = evidence.study.facts, {name: trials for name, trials in fresh.items() if trials}
    return Comparison(
        n_samples=evidence.n_samples,
        search_trials=len(evidence.searched),
        stopped_trials=len(stopped),
        failed_trials=Counter(trial.phase for trial in evidence.results.values() if trial.status == "failed"),
        search_score=winner.score if winner else None,
        winner=winner.sizes.by_symbol() if winner else None,
        winner_score=_mean_score(profiles.winner.trials if profiles else evidence.refits),
        learning_rate=winner.learning_rate if winner else config.learning_rate,
        penalty=winner.penalty if winner else None,
        variant=(winner and winner.variant) or None,
        best=_outcome(best.sizes, evidence.refits) if best else None,
        theorem=_outcome(prescribed.sizes, evidence.fresh("theorem", prescribed)) if prescribed else None,
        baselines={
            name: _outcome(max(t.sizes for t in trials), trials) for name, trials in baselines.items() if trials
        },
        test_errors={
            name: mean_test_error(trials, facts) for name, trials in fresh.items() if facts.bayes_risk is None
        },
        nnz_total={
            name: fmean(t.nnz_total or 0 for t in trials) for name, trials in fresh.items() if trials[0].nnz_total
        },
        profiles={symbol: read(symbol, profile) for symbol, profile in profiles.of.items()} if profiles else {},
        edges=edges(evidence),
        skipped=skipped,
    )


def edges(evidence: Evidence) -> list[str]:
    if not (winner := evidence.winner):
        return []
    axes, found = evidence.study.space_at(evidence.n_samples).axes(), []
    for symbol, used in (("h", winner.h_used), ("L_n", winner.nnz)) if evidence.study.config.has_sizes else ():
        axis, chosen = axes[symbol], getattr(winner, symbol)
        if evidence.profiles:
            is_held = symbol in evidence.profiles.of and read(symbol, evidence.profiles.of[symbol]).flaw == "edge"
        else:  # an idle cap holds nothing back
            is_held = (used or 0) >= USED_UP * axis[-1] or (chosen == axis[0] and len(axis) > 1 and chosen > 1)
        found += [symbol] * is_held
    rates = winner.setting.rates.items()
    return found + [name for name, rate in rates if axes[name][2:] and rate in (axes[name][0], axes[name][-1])]


def _outcome(sizes: Sizes, fresh: Sequence[TrialResult]) -> Outcome:
    present = fresh[0].metrics if fresh else {}
    means = {name: fmean(result.metrics[name] for result in fresh) for name in _AVERAGED if name in present}
    root_l2 = _mean_score(fresh) if "root_l2" in present else None
    keys = [result.key for result in fresh]
    return Outcome.model_validate({**sizes.by_symbol(), **means, "root_l2": root_l2, "trials": keys})


def _mean_score(trials: Sequence[TrialResult]) -> float | None:
    """Root L2 errors are averaged as squares."""
    if not (complete := [trial for trial in trials if trial.status == "complete"]):
        return None
    if complete[0].root_l2 is None:
        return fmean(trial.score for trial in complete)
    return math.sqrt(fmean(trial.score**2 for trial in complete))


def _skipped(evidence: Evidence) -> Iterator[Skipped]:
    for trial in evidence.searched:
        if trial.refusal:
            reason = evidence.study.refusal(evidence.n_samples, trial.sizes)
            yield Skipped(phase="search", setting=str(trial.setting), reason=reason)
    for profile in evidence.profiles.of.values() if evidence.profiles else ():
        for setting, reason in profile.skipped.items():
            yield Skipped(phase="profile", setting=str(setting), reason=reason)
    prescribed = evidence.prescribed
    reason = evidence.study.refusal(evidence.n_samples, prescribed.sizes) if prescribed else ""
    if reason and not evidence.fresh("theorem", prescribed):
        yield Skipped(phase="theorem", setting=str(prescribed), reason=reason)
