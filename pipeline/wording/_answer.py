"""What a study found, in a few sentences."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline.analysis import Comparison, Interval, LearningCurve, Outcome, Summary, Verdict
from pipeline.core import PAPER
from pipeline.study import Study
from pipeline.wording._phrases import CLASSIFIERS, ERRORS, at, counted, error, number, percent, quantity

_SUBJECTS = {
    "best h": "Best h",
    "sufficient L_n": "The smallest sufficient L_n",
    "heads used": "The number of heads used",
    "terms used": "The number of terms used",
    "nonzeros used": "The number of nonzeros used",
}
_THEORY = {
    "h": "Theorem 1 prescribes {}",
    "L_n": "Theorem 1 prescribes {}, times logarithms",
    "root_l2": "the proof bounds it by {}, times logarithms",
    "excess_risk": "Theorem 1 bounds it by {}, times logarithms",
}


class Statement(NamedTuple):
    text: str
    verdict: str = ""


def answer(study: Study, summary: Summary) -> list[Statement]:
    if not (refitted := [row for row in summary.sizes if row.best and row.best.trials]):
        return [Statement(f"There is no result to report: {_why_no_result(summary)}.")]
    largest = Statement(" ".join(_at_the_largest(refitted[-1], summary.h_counts)))
    if summary.learning_curve:
        statements = [largest, *_of_the_final_fit(summary), *_of_real_data(summary.learning_curve)]
    else:
        statements = [*_of_slopes(study, summary), largest]
    if (paired := [row for row in refitted if row.theorem and row.theorem.trials]) and paired[-1] != refitted[-1]:
        statements.append(Statement(_where_both_ran(paired[-1], study.score_name)))
    if lacking := [row.n_samples for row in summary.sizes if row not in refitted]:
        statements.insert(0, Statement(f"This study is incomplete: it has no result yet for {at(lacking)}."))
    return statements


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
    for name in ("h", "root_l2", "excess_risk", "L_n"):
        verdict, code = slopes[name].verdict, slopes[name].verdict_code
        is_repeated, previous, said = verdict == previous and code.is_withheld, verdict, f"{verdict}."
        if is_repeated:
            said = f"{'No verdict' if code.has_no_theory else 'Not identifiable'}, for the same reason."
        if code is Verdict.inconclusive:
            said = f"Inconclusive: the interval crosses a limit of the ±{slopes[name].tolerance} tolerance."
        yield Statement(_scaling(name, summary), "" if is_shared else said)


def _scaling(name: str, summary: Summary) -> str:
    slope, label = summary.slopes[name], quantity(name, summary)
    subject = _SUBJECTS.get(label, f"The {label}")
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
            f"part. It has {counted(model.nnz_total or 0, 'nonzero weight')} and a Brier score of "
            f"{error(model.brier)}, and misclassifies {_estimate(model.test_error, '.2%')}."
        )


def _of_real_data(curve: LearningCurve) -> Iterator[Statement]:
    if curve.obstacle:
        yield Statement(f"No learning curve is fitted: {curve.obstacle}.")
    else:
        yield Statement(
            f"The Brier score falls like {_power(curve.exponent)} towards a floor of "
            f"{_estimate(curve.floor, 'z.4f')}. That floor is an extrapolated limit of this model, not the Bayes risk."
        )
        if (curve.exponent.high or -1) >= 0:
            yield Statement(
                "The exponent's interval reaches 0, so these trials do not settle how fast the score falls."
            )
    yield Statement("The posterior, p and K of real data are unknown, so there is no verdict on the theorem.")


def _at_the_largest(row: Comparison, counted_by_h: str) -> Iterator[str]:
    assert row.best
    yield f"At n = {row.n_samples:,}, the best setting {_performance(row, 'best', counted_by_h)}."
    if row.best_is_open and not row.penalty:
        yield "It is the open-size fit, which no other setting was shown to beat, or to match with fewer nonzeros."
    elif row.open:
        if row.best_is_open:
            yield f"It has open sizes, and {row.penalty:g} times the usual complexity penalty."
        yield f"The open-size fit {_performance(row, 'open', counted_by_h)}."
    if row.variant not in (None, str(PAPER)):
        yield f"It is the {row.variant} variant, and so not the theorem's estimator."
    if rivals := [(name, one.estimate) for name, one in row.test_errors.items() if name in row.baselines]:
        errors = ", ".join(f"{CLASSIFIERS.get(name, name)} {percent(estimate)}" for name, estimate in rivals)
        yield f"On the same rows: {errors}."
    if row.theorem and row.theorem.trials:
        yield f"Theorem 1's setting {_performance(row, 'theorem', counted_by_h)}."
    elif row.theorem:
        skipped = next((one for one in row.skipped if one.phase == "theorem"), None)
        fate = f"was skipped: {skipped.reason}" if skipped else "has no complete trial"
        yield f"Theorem 1's setting (h = {row.theorem.h:,}, L_n = {row.theorem.L_n:,}) {fate}."
    if row.best.misclassification_risk is not None and row.best.excess_risk is not None:
        # The task's own Bayes risk is of one n, and a posterior may change with n.
        yield f"The Bayes rule misclassifies {row.best.misclassification_risk - row.best.excess_risk:z.2%}."


def _where_both_ran(row: Comparison, score: str) -> str:
    best, theorem = (error(getattr(outcome, score)) for outcome in (row.best, row.theorem))
    return (
        f"The largest size at which both ran is n = {row.n_samples:,}. There the {ERRORS[score]} is {best} for the "
        f"best setting and {theorem} for Theorem 1's."
    )


def _performance(row: Comparison, setting: str, counted_by_h: str) -> str:
    outcome: Outcome = getattr(row, setting)
    heads = f"{counted(round(outcome.h_used or 0), counted_by_h)} and " * bool(outcome.h)
    used = heads + counted(round(outcome.nnz or 0), "nonzero weight")
    if total := row.nnz_total.get(setting):
        used = f"at most {used} for a class, and {total:,.0f} in all"
    score = f"root L2 error of {error(outcome.root_l2)}"
    if outcome.root_l2 is None:
        score = f"Brier score of {error(outcome.brier)}"
    interval = row.test_errors.get(setting)
    wrong = _estimate(interval, ".2%") if interval else percent(outcome.misclassification_risk)
    return f"uses {used}, has a {score} and misclassifies {wrong}"
