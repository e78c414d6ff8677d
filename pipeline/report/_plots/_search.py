"""The search, whose scores are on validation data and are not results."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pipeline.report._findings import Findings
from pipeline.report._plots._canvas import (
    BEST,
    FEWEST_SIZES,
    GUIDE,
    Drawn,
    by_size,
    canvas,
    dots,
    finished,
    line,
    measuring,
    notation,
    over_n,
)
from pipeline.study import Objective
from pipeline.trial import TrialResult
from pipeline.wording import phrases


def history(findings: Findings) -> Drawn:
    axes, score = _of_scores("search trial", findings, log_x=False), findings.study.objective.score
    for n, style in by_size(findings.study.sample_sizes).items():
        numbered = list(enumerate(findings.searched[n], 1))
        _trials(axes, numbered, score, style["color"])
        scores = {place: score(trial) for place, trial in numbered if trial.status == "complete"}
        least = np.minimum.accumulate(list(scores.values()))
        line(axes, dict(zip(scores, least, strict=True)), drawstyle="steps-post", **style)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return finished(axes, f"Optuna's history. Lines follow the best score so far.{_crosses(findings)}", key="n")


def front(findings: Findings) -> Drawn:
    """With one objective, the second goal is taken to be the nonzeros."""
    study = findings.study
    if not (study.config.learner.has_sizes or study.objective.second):
        return None
    second = study.objective.second or "nnz"
    both, label = Objective(study.objective.measure, second), phrases.ERRORS.get(second, "nonzeros used")
    axes = _of_scores(label, findings, log_x=second == "nnz")
    measuring(second, axes.xaxis)
    for n, style in by_size(study.sample_sizes).items():
        searched = [trial for trial in findings.searched[n] if trial.value(second) < math.inf]
        _trials(axes, [(trial.value(second), trial) for trial in searched], both.score, style["color"])
        steps = both.front([trial for trial in searched if trial.status == "complete"])[::-1]
        dots(
            axes,
            [(one.value(second), both.score(one)) for one in steps],
            ls="-",
            drawstyle="steps-post",
            ms=3.5,
            **style,
        )
        if winner := study.best_of(searched):
            dots(axes, [(winner.value(second), both.score(winner))], color=style["color"], mfc="none", ms=10)
    caption = (
        f"The {phrases.ERRORS[both.measure]} against the {label}. Lines join the Pareto front: the search trials that "
        "no other beats in both. Rings are the winners."
    )
    return finished(axes, caption + _crosses(findings), key="n")


def rates(name: str, findings: Findings) -> Drawn:
    tried = {getattr(trial, name) for trials in findings.searched.values() for trial in trials}
    if len(tried) < 2 or None in tried:
        return None
    label, score = name.replace("_", " "), findings.study.objective.score
    axes = _of_scores(label, findings)
    for n, style in by_size(findings.study.sample_sizes).items():
        _trials(axes, [(getattr(trial, name), trial) for trial in findings.searched[n]], score, style["color"])
        if winner := findings.study.winner(findings.searched[n], n):
            dots(axes, [(getattr(winner, name), score(winner))], ms=7, **style)
    caption = f"Search trials against their {label}. Large dots are the winners."
    return finished(axes, caption + _crosses(findings), key="n")


def importances(findings: Findings) -> Drawn:
    if isinstance(shares := findings.importances, str):
        return shares or None
    axes, styles = canvas("", "share of importance", log=""), by_size(findings.study.sample_sizes)
    symbols = list(dict.fromkeys(symbol for of_size in shares.values() for symbol in of_size))
    for place, (n, of_size) in enumerate(shares.items()):
        middles = np.arange(len(symbols)) + 0.8 * ((place + 0.5) / len(shares) - 0.5)
        axes.bar(middles, [of_size.get(symbol, 0) for symbol in symbols], 0.8 / len(shares), **styles[n])
    axes.set_xticks(range(len(symbols)), [notation(symbol.removeprefix("learning_")) for symbol in symbols])
    axes.xaxis.grid(False)
    caption = (
        "Optuna's parameter importances (fANOVA): the share of the variation in the search's score that each dimension "
        "explains alone. They depend on the ranges, and have no intervals."
    )
    if len(shares) < len(styles):
        caption += " An n is left out where its trials are too few, or where the settings explain too little."
    return finished(axes, caption, key="n")


def optimism(findings: Findings) -> Drawn:
    rows, score = findings.summary.sizes, findings.study.objective.measure
    if sum(bool(row.winner) for row in rows) < FEWEST_SIZES:
        return None
    axes = over_n(phrases.ERRORS[score], findings.study.sample_sizes)
    measuring(score, axes.yaxis)
    searched = {row.n_samples: row.search_score for row in rows}
    line(axes, searched, color=GUIDE, marker="o", mfc="white", ls="--", lw=1, label="winner, in the search")
    caption = (
        "A winner's search score has the luck of the data that chose it. Only fresh seeds are reported as results."
    )
    if any(row.profiles for row in rows):
        again = {row.n_samples: row.winner_score for row in rows}
        line(axes, again, color=GUIDE, marker="o", lw=1, label="winner, on the profiles' seeds")
    fresh = findings.summary.curves().get(f"best_{score}", {})
    line(axes, fresh, color=BEST, marker="o", label="best setting, on fresh seeds")
    return finished(axes, caption, columns=2)


def training_curves(findings: Findings) -> Drawn:
    n = max((n for n, trials in findings.searched.items() if any(trial.curve for trial in trials)), default=None)
    if n is None:
        config = findings.study.config
        has_steps = config.learning_rate is not None
        return None if has_steps else f"There are no training curves: {config.learner.kind} takes no gradient steps."
    axes = canvas("step", f"validation {phrases.ERRORS[findings.study.usual_measure]}", log="y")
    searched = findings.searched[n]
    winner, cross = findings.study.winner(searched, n), {"marker": "x", "ms": 4, "markevery": [-1]}
    groups: list[tuple[str, list[TrialResult], dict[str, Any]]] = [
        ("complete", [t for t in searched if t.status == "complete"], {"color": "#aaaaaa", "lw": 1}),
        ("stopped", [t for t in searched if t.status == "stopped"], {"color": "#cc79a7", "lw": 1, **cross}),
        ("winner", [winner] if winner else [], {"color": BEST, "lw": 2}),
    ]
    for label, trials, style in groups:
        for place, trial in enumerate(trial for trial in trials if trial.curve):
            line(axes, {point.step: point.score for point in trial.curve}, label="" if place else label, **style)
    return finished(axes, f"Training curves of the search at n = {n:,}, on a part of the validation data.")


def _trials(
    axes: Axes, placed: list[tuple[Any, TrialResult]], score: Callable[[TrialResult], float], colour: tuple[float, ...]
) -> None:
    for status, marker in (("stopped", "x"), ("complete", "o")):
        scored = [(x, score(trial)) for x, trial in placed if trial.status == status and score(trial) < math.inf]
        dots(axes, scored, marker=marker, color=colour, ms=3.5, alpha=0.5, mew=float(status == "stopped"))


def _of_scores(xlabel: str, findings: Findings, log_x: bool = True) -> Axes:
    """A log scale would lose a score of zero, which is the best of all."""
    objective = findings.study.objective
    has_zero = any(objective.score(trial) == 0 for trials in findings.searched.values() for trial in trials)
    axes = canvas(xlabel, f"validation {phrases.ERRORS[objective.measure]}", log="x" * log_x + "y" * (not has_zero))
    measuring(objective.measure, axes.yaxis)
    return axes


def _crosses(findings: Findings) -> str:
    return " Crosses are trials that were stopped early." * any(row.stopped_trials for row in findings.summary.sizes)
