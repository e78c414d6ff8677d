"""What a study found, in a few sentences."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline.analysis import Comparison, Interval, LearningCurve, Outcome, Slope, Summary, Verdict
from pipeline.core import PAPER
from pipeline.study import Study
from pipeline.wording._phrases import CLASSIFIERS, at, counted, number, percent, quantity, span, times
from pipeline.wording._terms import MEANINGS

_SUBJECTS = {
    "best h": f"Best h, {MEANINGS['h']},",
    "sufficient L_n": f"The sufficient L_n, {MEANINGS['L_n']},",
    "root L2 error": f"The root L2 error, {MEANINGS['root_l2']},",
    "excess risk": "The excess risk",
    "worst excess risk": "The excess risk in the worst case",
    "best d_ff": "The best number of hidden units, d_ff,",
    "best terms": "The number of spline terms at the best size",
}
_THEORY = {
    "h": "Theorem 1 prescribes {}",
    "d_ff": "Theorem 1 prescribes {}",
    "terms": "the proof has {}",
    "L_n": "without its logarithms, Theorem 1 prescribes {}",
    "root_l2": "without its logarithms, the proof's bound is {}",
    "excess_risk": "without its logarithms, Theorem 1's bound is {}",
}


class Statement(NamedTuple):
    text: str
    verdict: str = ""
    aside: str = ""


def answer(study: Study, summary: Summary) -> list[Statement]:
    """The first statement is the headline."""
    if not (refitted := [row for row in summary.sizes if row.best and row.best.trials]):
        return [Statement(f"There is no result to report: {_why_no_result(summary)}.")]
    headline = [*_errors(refitted[-1]), *_sizes(refitted[-1], summary.h_counts)]
    if lacking := [row.n_samples for row in summary.sizes if row not in refitted]:
        headline.insert(0, f"This study is incomplete: it has no result yet for {at(lacking)}.")
    statements = [Statement(" ".join(headline))]
    if (paired := [row for row in refitted if row.theorem and row.theorem.trials]) and paired[-1] != refitted[-1]:
        statements.append(Statement(_where_both_ran(paired[-1])))
    if summary.learning_curve:
        return [*statements, *_of_the_final_fit(summary), *_of_real_data(summary.learning_curve)]
    if summary.worst_case:
        return [*statements, *_of_the_worst_case(summary)]
    return [*statements, *_of_slopes(study, summary), *_of_the_regret(refitted[-1])]


def _of_the_worst_case(summary: Summary) -> Iterator[Statement]:
    assert summary.worst_case
    slope, constant = summary.slopes["excess_risk"], summary.worst_case.rival_slopes.get("constant")
    yield Statement(
        "Theorem 1 bounds the excess risk on the worst posterior of a class. So at each n the best setting is that "
        "whose largest excess risk over the family is least, and every error here is on its worst member."
    )
    yield Statement(_scaling("excess_risk", summary), _verdict(slope), _with_logarithms(slope))
    if constant:
        yield Statement(f"A constant classifier's worst case scales like {_power(constant)}.")


def _of_the_regret(row: Comparison) -> Iterator[Statement]:
    ways = {"holdout": "h is chosen on held-out labels", "penalized": "the learner chooses its own sizes"}
    if regrets := [
        f"{times(row.error_ratios[name])} if {way}" for name, way in ways.items() if name in row.error_ratios
    ]:
        yield Statement(
            f"The best setting was chosen with the true posterior. Without it, the root L2 error at n = "
            f"{row.n_samples:,} is multiplied {', and '.join(regrets)}."
        )


def _verdict(slope: Slope) -> str:
    if slope.verdict_code is Verdict.inconclusive:
        return f"Inconclusive: the exponent may or may not be within ±{slope.tolerance} of that."
    return f"{slope.verdict}."


def _why_no_result(summary: Summary) -> str:
    if not any(summary.trials.values()):
        return "no trial has finished yet"
    if not any(row.winner for row in summary.sizes):
        return "every search trial so far failed, was stopped or was skipped"
    return "no best setting has been refitted on a fresh seed"


def _of_slopes(study: Study, summary: Summary) -> Iterator[Statement]:
    slopes = summary.slopes
    if len(study.sample_sizes) == 1:
        yield Statement("One size cannot show how anything scales with n, so there is no slope and no verdict.")
        return
    if study.config.task.control:
        yield Statement(_of_the_control(summary))
    verdicts = {slope.verdict for slope in slopes.values()}
    is_shared = len(verdicts) == 1 and (slopes["h"].obstacle is not None or slopes["h"].verdict_code.has_no_theory)
    if is_shared:
        yield Statement(f"{verdicts.pop()}. So any exponent here only describes these runs.")
    previous = None
    for name in sorted(slopes, key=lambda name: (name != "excess_risk", name != "root_l2")):
        verdict, code = slopes[name].verdict, slopes[name].verdict_code
        is_repeated, previous, said = verdict == previous and code.is_withheld, verdict, _verdict(slopes[name])
        if is_repeated:
            said = f"{'No verdict' if code.has_no_theory else 'Not identifiable'}, for the same reason."
        asides = filter(None, (_with_logarithms(slopes[name]), _by_the_margin(slopes[name])))
        yield Statement(_scaling(name, summary), "" if is_shared else said, " ".join(asides))


def _by_the_margin(slope: Slope) -> str:
    if not (margin := slope.against_margin) or margin.verdict_code.is_withheld:
        return ""
    verdict = margin.verdict[0].lower() + margin.verdict[1:]
    return f"The margin, or how few inputs are near the class boundary, suggests n^{margin.theory:z.3f}: {verdict}."


def _with_logarithms(slope: Slope) -> str:
    """Over any sizes that can be run they add much to the exponent, so they have a verdict of their own."""
    if slope.estimate is None or slope.verdict_code.is_withheld or slope.theory_with_logs in (None, slope.theory):
        return ""
    verdict = slope.verdict_with_logs[0].lower() + slope.verdict_with_logs[1:]
    if slope.verdict_with_logs_code is slope.verdict_code:
        verdict = "the same"
    power = f"n^{slope.theory_with_logs:z.3f}"
    return f"With its logarithms, the theory goes like {power} over these sizes. The verdict against that: {verdict}."


def _scaling(name: str, summary: Summary) -> str:
    slope, label = summary.slopes[name], quantity(name, summary)
    subject = _SUBJECTS.get(label, f"The number of {label}")
    if zeros := [n for n, value in slope.values.items() if value.estimate == 0]:
        return f"{subject} is exactly zero on every seed at {at(zeros)}, so no power of n describes it."
    if slope.estimate is None:
        return f"{subject} is known at fewer than two sizes, so it has no slope."
    theory = _THEORY[name].format(f"n^{number(slope.theory, '.3f')}")
    verb = "has a descriptive fit of" if slope.obstacle else "scales like"
    part = f" over {len(slope.values)} of the {len(summary.sizes)} sizes" * (len(slope.values) < len(summary.sizes))
    return f"{subject} {verb} {_power(slope)}{part}; {theory}."


def _power(exponent: Interval) -> str:
    return f"n^{_estimate(exponent, 'z.3f')}"


def _estimate(figure: Interval, spec: str) -> str:
    certainty = "no interval" if figure.low is None else f"95% interval {figure.low:{spec}} to {figure.high:{spec}}"
    return f"{figure.estimate:{spec}} ({certainty})"


def _of_the_control(summary: Summary) -> str:
    text = "This is a negative control: the task is smoother than its label, so its exponents should not match."
    if any(summary.slopes[name].verdict_code is Verdict.matches for name in ("h", "root_l2")):
        return f"{text} Yet one does, so a match on a rough task may reflect the learner and not p."
    if unclear := [name for name in ("h", "root_l2") if summary.slopes[name].verdict_code is Verdict.inconclusive]:
        slopes = " or ".join(quantity(name, summary) for name in unclear)
        return f"{text} The slope of {slopes} is not told apart from the label's, so it says little about p."
    return text


def _of_the_final_fit(summary: Summary) -> Iterator[Statement]:
    if (model := summary.winning_model) and model.is_final_fit:
        yield Statement(
            f"The model to use is the best setting, fitted again on all {model.n_samples:,} rows outside the test "
            f"part. It has {counted(model.nnz_total or 0, 'nonzero weight')} and misclassifies "
            f"{_share(model.test_error)}."
        )


def _of_real_data(curve: LearningCurve) -> Iterator[Statement]:
    if curve.obstacle:
        yield Statement(f"No learning curve is fitted to the Brier score, {MEANINGS['brier']}: {curve.obstacle}.")
    else:
        yield Statement(
            f"The Brier score, {MEANINGS['brier']}, falls like {_power(curve.exponent)} towards a floor of "
            f"{_estimate(curve.floor, 'z.4f')}. That floor is an extrapolated limit of this model, not of all models."
        )
        if (curve.exponent.high or -1) >= 0:
            yield Statement(
                "The exponent's interval reaches 0, so these trials do not settle how fast the score falls."
            )
    yield Statement("For real data p and K are unknown, so there is no verdict on the theorem.")


def _errors(row: Comparison) -> Iterator[str]:
    assert row.best
    rival = f", and Theorem 1's {_wrong(row, 'theorem')}" if _are_comparable(row) else ""
    yield f"At n = {row.n_samples:,}, the best setting misclassifies {_wrong(row, 'best')} of the test examples{rival}."
    if rivals := [(name, one.estimate) for name, one in row.test_errors.items() if name in row.baselines]:
        errors = ", ".join(f"{CLASSIFIERS.get(name, name)} {percent(estimate)}" for name, estimate in rivals)
        yield f"On the same rows: {errors}."
    if row.best.bayes_risk is not None:  # the task's own is of one n, and a posterior may change with n
        least = percent(row.best.bayes_risk)
        yield f"No classifier can go below {least}, the Bayes risk; what lies above that is the excess risk."
    if row.theorem and row.theorem.trials and not rival:
        yield _by_excess(row)


def _are_comparable(row: Comparison) -> bool:
    """With fewer seeds the theorem's setting may have had other functions, and so another Bayes risk."""
    return bool(row.best and row.theorem and row.theorem.trials and row.theorem.has_bayes_risk(row.best.bayes_risk))


def _by_excess(row: Comparison) -> str:
    ours, theirs = (percent(one.excess_risk) for one in (row.best, row.theorem) if one)
    return f"The best setting's excess risk is {ours}, and Theorem 1's {theirs}."


def _sizes(row: Comparison, counted_by_h: str) -> Iterator[str]:
    yield f"The best setting uses {_used(row, 'best', counted_by_h)}."
    if row.variant not in (None, str(PAPER)):
        yield f"It is the {row.variant} variant, and so not the theorem's estimator."
    if row.best_is_open and not row.penalty:
        yield "It is the open-size fit, in which the learner chooses the sizes, and which no other setting displaced."
    elif row.open:
        if row.best_is_open:
            yield f"It has open sizes, and {row.penalty:g} times the usual complexity penalty."
        yield (
            f"The open-size fit, in which the learner chooses the sizes, uses {_used(row, 'open', counted_by_h)} and "
            f"misclassifies {_wrong(row, 'open')}."
        )
    if row.theorem and row.theorem.trials:
        yield f"Theorem 1's uses {_used(row, 'theorem', counted_by_h)}."
    elif row.theorem:
        skipped = next((one for one in row.skipped if one.phase == "theorem"), None)
        fate = f"was skipped: {skipped.reason}" if skipped else "has no complete trial"
        yield f"Theorem 1's setting (h = {row.theorem.h:,}, L_n = {row.theorem.L_n:,}) {fate}."


def _where_both_ran(row: Comparison) -> str:
    risks = f"There the best setting misclassifies {_wrong(row, 'best')}, and Theorem 1's {_wrong(row, 'theorem')}."
    size = f"The largest size at which both ran is n = {row.n_samples:,}."
    return f"{size} {risks if _are_comparable(row) else _by_excess(row)}"


def _wrong(row: Comparison, setting: str) -> str:
    interval = row.test_errors.get(setting)
    return _share(interval) if interval else percent(getattr(row, setting).misclassification_risk)


def _share(rate: Interval) -> str:
    return percent(rate.estimate) + f" (95% interval {span(rate, percent)})" * (rate.low is not None)


def _used(row: Comparison, setting: str, counted_by_h: str) -> str:
    outcome: Outcome = getattr(row, setting)
    heads = f"{counted(round(outcome.h_used or 0), counted_by_h)} and " * bool(outcome.h)
    used = heads + counted(round(outcome.nnz or 0), "nonzero weight")
    total = row.nnz_total.get(setting)
    return f"at most {used} for a class, and {total:,.0f} in all" if total else used
