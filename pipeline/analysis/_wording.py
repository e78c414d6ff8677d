"""The findings as text, the same in the terminal and in the report. A table's first row is its header."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from pipeline.analysis._summary import Summary
from pipeline.core import SYMBOLS
from pipeline.study import Study
from pipeline.trial import TrialResult

_KNOWN = {"misclassification_risk": "risk", "excess_risk": "excess", "root_l2": "root L2"}
_UNKNOWN = {"misclassification_risk": "test error", "brier": "Brier"}
_SLOPES = {"h": "heads used", "L_n": "nonzeros used", "root_l2": "root L2 error", "excess_risk": "excess risk"}
_NOTHING = "-"


def comparison_table(summary: Summary) -> list[list[str]]:
    errors = _UNKNOWN if summary.bayes_risk is None else _KNOWN
    formats = dict.fromkeys([*SYMBOLS, "h_used", "nnz"], ".0f") | dict.fromkeys(errors, ".4f")
    has_rate = any(row.learning_rate for row in summary.sizes)
    rows = [["n", "setting", *["rate"] * has_rate, *SYMBOLS, "heads", "nnz", *errors.values()]]
    for row in summary.sizes:
        rate = [_number(row.learning_rate, "g")] * has_rate
        for setting, outcome in {"best": row.best, "theorem": row.theorem}.items():
            if outcome or setting == "best":
                cells = [_number(getattr(outcome, name, None), spec) for name, spec in formats.items()]
                rows.append([f"{row.n_samples:,}" if setting == "best" else "", setting, *rate, *cells])
    return rows


def slope_table(summary: Summary) -> list[list[str]]:
    rows = [["slope over n of", "estimate", "95% interval", "theory", "verdict"]]
    for name, slope in summary.slopes.items():
        interval = _NOTHING if slope.low is None else f"{slope.low:+.2f} to {slope.high:+.2f}"
        rows.append(
            [_SLOPES[name], _number(slope.estimate, "+.2f"), interval, _number(slope.theory, "+.2f"), slope.verdict]
        )
    return rows


def remarks(study: Study, summary: Summary, results: Sequence[TrialResult]) -> Iterator[str]:
    """What a reader of the table has to know."""
    config, facts = study.config, study.facts
    if len(summary.versions) > 1 and "0.1.0" in summary.versions:
        counts = " and ".join(f"{count} by {version}" for version, count in summary.versions.items())
        yield (
            f"This study mixes releases of hardmax: of its trials, {counts}. Their learners give other models for the "
            "same sizes, so a difference may be the release's. trials.csv has each trial's under `version`."
        )
    seeds = "from one fresh seed" if config.seeds == 1 else f"means over {config.seeds} fresh seeds"
    yield "The five sizes are caps; heads and nnz are what the fits used of h and L_n."
    yield f"Errors are {seeds}, on {facts.n_test:,} test samples that chose nothing."
    if facts.bayes_risk is not None:
        yield f"The Bayes risk is {facts.bayes_risk:.4f}; excess is the risk above it."
    if study.constraint and (facts.bayes_risk is None or study.constraint != config.task.constraint):
        yield f"The theorem's setting assumes (p, K) = {study.constraint}; the config's theorem key changes that."
    outcomes = [outcome for row in summary.sizes for outcome in (row.best, row.theorem) if outcome]
    if any(len(outcome.trials) < config.seeds for outcome in outcomes) or any(
        row.search_trials < study.n_search_trials(row.n_samples) or not row.best for row in summary.sizes
    ):
        yield "Some rows rest on fewer trials than planned, because trials failed or have not run yet."
    yield from _on_the_search(study, summary, results)
    if failed := [result for result in results if result.status == "failed"]:
        yield f"{len(failed)} of {len(results)} trials failed. The first: {failed[0].note}"
    if noted := [result for result in results if result.status == "complete" and result.note]:
        yield f"{len(noted)} of {len(results)} trials carry a note. The first: {noted[0].note}"


def _on_the_search(study: Study, summary: Summary, results: Sequence[TrialResult]) -> Iterator[str]:
    largest = study.sample_sizes[-1]
    space, n_trials = study.space_at(largest), study.n_search_trials(largest)
    if study.constraint and len(space.axes().get("learning_rate", ())) > 1:
        yield "The theorem names no learning rate, so its setting is trained at the winner's."
    if study.config.search.sampler == "grid" and n_trials < space.n_points:
        yield f"search.trials allows {n_trials} of the grid's {space.n_points:,} points, drawn at random."
    for symbol in space.axes():
        if at_edge := [row.n_samples for row in summary.sizes if symbol in row.edges]:
            yield f"The best {symbol} is at the edge of the space for {_at(at_edge)}: widen space.{symbol}."
    if unmoved := _unmoved(study, results):
        yield (
            f"For {_at(unmoved)} no trial beat the search's starting points, so the best sizes there lean on the "
            "theorem or on the smaller n. search.warm_start: false searches without them."
        )
    if stopped := sum(row.stopped_trials for row in summary.sizes):
        searched = sum(row.search_trials for row in summary.sizes)
        yield f"{stopped} of {searched} search trials were stopped early and could not win, though one might have."


def _unmoved(study: Study, results: Sequence[TrialResult]) -> list[int]:
    """The sample sizes whose winner is a start, in a space that the search did not use up."""
    winners = [study.winner(results, n) for n in study.sample_sizes]
    return [
        winner.n_samples
        for smaller, winner in pairwise([None, *winners])
        if winner and winner.setting in study.starts(winner.n_samples, smaller)
        if len(study.searched(results, winner.n_samples)) < study.space_at(winner.n_samples).n_points
    ]


def _at(sample_sizes: Sequence[int]) -> str:
    return "n = " + "; ".join(f"{n:,}" for n in sample_sizes)


def _number(value: float | None, spec: str) -> str:
    return _NOTHING if value is None else format(value, spec)
