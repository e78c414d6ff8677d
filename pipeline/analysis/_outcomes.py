"""For each sample size: the best setting found, the theorem's, and how each did on fresh seeds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Annotated

from pydantic import BaseModel, Field

from pipeline.analysis._bands import ProfileReading, read
from pipeline.analysis._bootstrap import Interval
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._test_errors import mean_test_error
from pipeline.core import OPEN_SIZES, USED_UP, Setting, Sizes
from pipeline.study import Limit, Skip
from pipeline.trial import Phase, TrialResult, mean_of

_AVERAGED = (
    *("nnz", "h_used", "misclassification_risk", "excess_risk", "root_l2"),
    *("brier", "log_loss", "auc", "balanced_accuracy"),
)
_IfRecorded = Annotated[float | None, Field(exclude_if=lambda value: value is None)]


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
    log_loss: _IfRecorded = None
    auc: _IfRecorded = None
    balanced_accuracy: _IfRecorded = None

    @property
    def bayes_risk(self) -> float | None:
        """Of the functions that its seeds had."""
        return None if self.excess_risk is None else round((self.misclassification_risk or 0) - self.excess_risk, 9)

    def has_bayes_risk(self, bayes_risk: float | None) -> bool:
        return abs((self.bayes_risk or 0) - (bayes_risk or 0)) <= 5e-5


class Skipped(BaseModel):
    phase: Phase
    setting: str
    reason: str
    reason_code: Limit

    @classmethod
    def of(cls, phase: Phase, setting: Setting | str, skip: Skip) -> "Skipped":
        return cls(phase=phase, setting=str(setting), reason=str(skip), reason_code=skip.limit)


class Comparison(BaseModel):
    n_samples: int
    search_trials: int
    stopped_trials: int
    """Those of the search trials that were stopped early."""
    failed_trials: dict[Phase, int]
    search_score: float | None
    """The winner's, in the first objective, as `winner_score` is."""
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
    open: Outcome | None
    """The fit with open sizes, which are given as the largest that it chose."""
    best_is_open: bool
    """Whether the best setting has open sizes too. It may have another `penalty`."""
    baselines: dict[str, Outcome]
    test_errors: dict[str, Interval]
    """For real data: of `best`, `theorem`, `open` and each baseline."""
    error_ratios: dict[str, Interval] = Field(default_factory=dict)
    """For a known posterior: the root L2 error of `theorem` and of each baseline, over that of `best`."""
    nnz_total: dict[str, float]
    """For several classes: of all the encoders of `best`, `theorem` and `open`, whose own nnz is the largest one's."""
    profiles: dict[str, ProfileReading]
    edges: list[str]
    """The dimensions whose range may have held the result back."""
    theorem_outside: list[str]
    """The sizes whose prescribed value is outside the searched range."""
    skipped: list[Skipped]

    def rate_of(self, setting: str, name: str) -> float | None:
        """The learning rate or the penalty to show beside `best`, `theorem` or `open`."""
        is_shared = name == "learning_rate" and setting == "theorem"
        return getattr(self, name) if setting == "best" or is_shared else None


def compare(evidence: Evidence, error_ratios: dict[str, Interval]) -> Comparison:
    winner, best, prescribed, profiles = evidence.winner, evidence.best, evidence.prescribed, evidence.profiles
    config, skipped = evidence.study.config, list(_skipped(evidence))
    stopped = [trial for trial in evidence.searched if trial.status == "stopped" and not trial.is_skipped]
    baselines = {name: trials for name, trials in evidence.rivals.items() if name != "theorem"}
    fresh = {"best": evidence.refits, "theorem": evidence.fresh("theorem", prescribed), "open": evidence.open_fits}
    fresh |= baselines
    facts, fresh = evidence.study.facts, {name: trials for name, trials in fresh.items() if trials}
    measure = evidence.study.objective.measure
    again = [trial for trial in (profiles.winner.trials if profiles else evidence.refits) if trial.status == "complete"]
    return Comparison(
        n_samples=evidence.n_samples,
        search_trials=len(evidence.searched),
        stopped_trials=len(stopped),
        failed_trials=Counter(trial.phase for trial in evidence.results.values() if trial.status == "failed"),
        search_score=winner.value(measure) if winner else None,
        winner=winner.recorded_sizes.by_symbol() if winner else None,
        winner_score=mean_of(measure, again) if again else None,
        learning_rate=winner.learning_rate if winner else config.learning_rate,
        penalty=winner.penalty if winner else None,
        variant=(winner and winner.variant) or None,
        best=_outcome(_sizes_shown(best, evidence.refits or [winner]), evidence.refits) if best and winner else None,
        theorem=_outcome(prescribed.sizes, evidence.fresh("theorem", prescribed)) if prescribed else None,
        open=_outcome(_sizes_shown(Setting(OPEN_SIZES), fresh["open"]), fresh["open"]) if "open" in fresh else None,
        best_is_open=bool(winner and winner.open_sizes),
        baselines={name: _outcome(max(t.sizes for t in trials), trials) for name, trials in baselines.items()},
        test_errors={
            name: mean_test_error(trials, facts) for name, trials in fresh.items() if facts.bayes_risk is None
        },
        error_ratios=error_ratios,
        nnz_total={
            name: fmean(t.nnz_total or 0 for t in trials) for name, trials in fresh.items() if trials[0].nnz_total
        },
        profiles={symbol: read(profile) for symbol, profile in profiles.of.items()} if profiles else {},
        edges=edges(evidence),
        theorem_outside=evidence.study.prescribed_outside(evidence.n_samples),
        skipped=skipped,
    )


def edges(evidence: Evidence) -> list[str]:
    if not (winner := evidence.winner) or winner.open_sizes:
        return []
    axes, found = evidence.study.space_at(evidence.n_samples).axes(), []
    for symbol, used in (("h", winner.h_used), ("L_n", winner.nnz)) if evidence.study.config.learner.has_sizes else ():
        axis, chosen = axes[symbol], getattr(winner, symbol)
        if evidence.profiles:
            is_held = symbol in evidence.profiles.of and read(evidence.profiles.of[symbol]).flaw == "edge"
        else:  # an idle cap holds nothing back
            is_held = (used or 0) >= USED_UP * axis[-1] or (chosen == axis[0] and len(axis) > 1 and chosen > 1)
        found += [symbol] * is_held
    if evidence.profiles and evidence.profiles.optimum.symbol == "d_ff":
        limiting = "h" if evidence.study.profiling.along == "both" else "d_ff"
        found += [limiting] * (read(evidence.profiles.optimum).flaw == "edge")
    rates = winner.setting.rates.items()
    return found + [name for name, rate in rates if axes[name][2:] and rate in (axes[name][0], axes[name][-1])]


def _sizes_shown(setting: Setting, trials: Sequence[TrialResult]) -> Sizes:
    if setting.sizes != OPEN_SIZES:
        return setting.sizes
    return Sizes(*map(max, zip(*(trial.recorded_sizes for trial in trials), strict=True)))


def _outcome(sizes: Sizes, fresh: Sequence[TrialResult]) -> Outcome:
    recorded = [name for name in _AVERAGED if fresh and all(getattr(one, name) is not None for one in fresh)]
    means = {name: mean_of(name, fresh) for name in recorded}
    return Outcome.model_validate({**sizes.by_symbol(), **means, "trials": [result.key for result in fresh]})


def _skipped(evidence: Evidence) -> Iterator[Skipped]:
    study, n = evidence.study, evidence.n_samples
    for trial in evidence.searched:
        if trial.is_skipped and (skip := study.skip(n, trial.sizes)):
            yield Skipped.of("search", trial.setting, skip)
    for profile in evidence.profiles.of.values() if evidence.profiles else ():
        yield from (Skipped.of("profile", setting, skip) for setting, skip in profile.skipped.items())
    rivals: dict[Phase, Setting | None] = {"theorem": evidence.prescribed, "open": study.open_setting}
    for phase, setting in rivals.items():
        if setting and (skip := study.skip(n, setting.sizes)) and not evidence.fresh(phase, setting):
            yield Skipped.of(phase, setting, skip)
    final = study.final_trial(evidence.best) if evidence.best and n == study.sample_sizes[-1] else None
    if final and (skip := study.skip(final.n_samples, final.sizes)):
        yield Skipped.of("final", final.setting, skip)
