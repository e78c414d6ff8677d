"""The search, whose scores are on validation data and are not results."""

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
    notation,
    over_n,
)
from pipeline.trial import TrialResult
from pipeline.wording import phrases


def history(findings: Findings) -> Drawn:
    axes = canvas("search trial", _score(findings), log="y")
    for n, style in by_size(findings.study.sample_sizes).items():
        numbered = list(enumerate(findings.searched[n], 1))
        _trials(axes, numbered, style["color"])
        scores = {place: trial.score for place, trial in numbered if trial.status == "complete"}
        least = np.minimum.accumulate(list(scores.values()))
        line(axes, dict(zip(scores, least, strict=True)), drawstyle="steps-post", **style)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return finished(axes, f"Optuna's history. Lines follow the best score so far.{_crosses(findings)}", key="n")


def front(findings: Findings) -> Drawn:
    if not findings.study.config.learner.has_sizes:
        return None
    axes = canvas("nonzeros used", _score(findings))
    for n, style in by_size(findings.study.sample_sizes).items():
        _trials(axes, [(trial.nnz, trial) for trial in findings.searched[n]], style["color"])
        steps: list[tuple[float, float]] = []
        for nnz, score in sorted((t.nnz or 0, t.score) for t in findings.searched[n] if t.status == "complete"):
            if not steps or score < steps[-1][1]:
                steps.append((nnz, score))
        dots(axes, steps, ls="-", drawstyle="steps-post", ms=3.5, **style)
    caption = "Risk against nonzeros. Lines join the search trials that no sparser one beats."
    return finished(axes, caption + _crosses(findings), key="n")


def rates(name: str, findings: Findings) -> Drawn:
    tried = {getattr(trial, name) for trials in findings.searched.values() for trial in trials}
    if len(tried) < 2 or None in tried:
        return None
    label = name.replace("_", " ")
    axes = canvas(label, _score(findings))
    for n, style in by_size(findings.study.sample_sizes).items():
        _trials(axes, [(getattr(trial, name), trial) for trial in findings.searched[n]], style["color"])
        if winner := findings.study.winner(findings.searched[n], n):
            dots(axes, [(getattr(winner, name), winner.score)], ms=7, **style)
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
        "Optuna's parameter importances (PED-ANOVA): how far the best trials differ from all trials in each "
        "dimension. They depend on the ranges and on where the sampler went, and have no intervals."
    )
    return finished(axes, caption, key="n")


def optimism(findings: Findings) -> Drawn:
    rows, score = findings.summary.sizes, findings.study.score_name
    if sum(bool(row.winner) for row in rows) < FEWEST_SIZES:
        return None
    axes = over_n(phrases.ERRORS[score], findings.study.sample_sizes)
    searched = {row.n_samples: row.search_score for row in rows}
    line(axes, searched, color=GUIDE, marker="o", mfc="white", ls="--", lw=1, label="winner, in the search")
    caption = (
        "A winner's search score has the luck of the data that chose it. Only fresh seeds are reported as results."
    )
    if any(row.profiles for row in rows):
        again = {row.n_samples: row.winner_score for row in rows}
        line(axes, again, color=GUIDE, marker="o", lw=1, label="winner, on the profiles' seeds")
    fresh = findings.summary.curves().get(f"best_{score}", {})
    line(axes, fresh, color=BEST, marker="o", label="best, on fresh seeds")
    return finished(axes, caption, columns=2)


def training_curves(findings: Findings) -> Drawn:
    n = max((n for n, trials in findings.searched.items() if any(trial.curve for trial in trials)), default=None)
    if n is None:
        config = findings.study.config
        has_steps = config.learning_rate is not None
        return None if has_steps else f"There are no training curves: {config.learner.kind} takes no gradient steps."
    axes, searched = canvas("step", _score(findings), log="y"), findings.searched[n]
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


def _trials(axes: Axes, placed: list[tuple[Any, TrialResult]], colour: tuple[float, ...]) -> None:
    for status, marker in (("stopped", "x"), ("complete", "o")):
        scored = [(x, trial.score) for x, trial in placed if trial.status == status and trial.brier is not None]
        dots(axes, scored, marker=marker, color=colour, ms=3.5, alpha=0.5, mew=float(status == "stopped"))


def _score(findings: Findings) -> str:
    return f"validation {phrases.ERRORS[findings.study.score_name]}"


def _crosses(findings: Findings) -> str:
    return " Crosses are trials that were stopped early." * any(row.stopped_trials for row in findings.summary.sizes)
