"""Real data's own tables: the test errors beside the baselines', and the confusion matrix."""

import re

from pipeline.analysis import Assessment, Summary
from pipeline.data import Facts
from pipeline.files import Label
from pipeline.wording._phrases import CLASSIFIERS, Rows, Verbatim, error, percent, span, with_span


def error_table(summary: Summary) -> Rows:
    if not (row := summary.largest_tested):
        return [[]]
    outcomes = {"best": row.best, "theorem": row.theorem, "open": row.open, **row.baselines}
    rows = [[f"n = {row.n_samples:,}", "test error", "95% interval", "Brier"]]
    for name, interval in row.test_errors.items():
        brier = error(getattr(outcomes[name], "brier", None))
        rows.append([CLASSIFIERS.get(name, name), percent(interval.estimate), span(interval, percent), brier])
    return rows


def on_the_intervals(facts: Facts) -> str:
    text = (
        "An interval is for the mean error of these fitted models on new rows like the test rows. "
        "The seeds share those rows, so they do not narrow it."
    )
    if facts.independent_test_rows:
        text += (
            f" A group's rows may all be wrong together, so the test rows count as {facts.independent_test_rows:,.0f}, "
            "which errs on the wide side."
        )
    return text


def confusion_table(summary: Summary) -> Rows:
    if not (model := summary.winning_model) or not model.confusion:
        return [[]]
    return _confusion_rows(model.classes, model.confusion)


def assessment_tables(assessment: Assessment) -> tuple[Rows, Rows]:
    rows = [["", "test error", "95% interval", "Brier"]]
    for name, interval in assessment.errors.items():
        brier = error(assessment.brier[name])
        rows.append([CLASSIFIERS.get(name, name), percent(interval.estimate), span(interval, percent), brier])
    return rows, _confusion_rows(assessment.classes, assessment.confusion)


def _confusion_rows(classes: list[Label], confusion: list[list[int]]) -> Rows:
    names = [Verbatim(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(label))) for label in classes]
    counted = zip(names, confusion, strict=True)
    return [["true class", *names], *([name, *(f"{count:,}" for count in row)] for name, row in counted)]


def on_the_confusion(summary: Summary) -> str:
    if not (model := summary.winning_model):
        return ""
    if not model.confusion:
        return "There is no confusion matrix, as the release that trained the winning model recorded none."
    origin = f"seed {model.seed} at n = {model.n_samples:,}, chosen by validation score"
    if model.is_final_fit:
        origin = f"the best setting on all {model.n_samples:,} other rows"
    return (
        f"The winning model's test rows, by true class and, across, by predicted class. It is {origin}, and "
        f"misclassifies {with_span(model.test_error, percent)}."
    )
