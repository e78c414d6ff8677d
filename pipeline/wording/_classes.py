"""Real data's own tables: the test scores beside the baselines', the confusion matrix, and error against size."""

import re
from collections.abc import Sequence

from pipeline.analysis import Assessment, Summary, TradeOff
from pipeline.core import NO_LIMIT
from pipeline.data import Facts
from pipeline.files import Label
from pipeline.wording._phrases import CLASSIFIERS, Rows, Verbatim, error, number, percent, size, span, with_span

_SCORES = ["AUC", "log loss", "balanced accuracy"]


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


def score_table(summary: Summary) -> Rows:
    """Without the classifiers whose trials an earlier release ran."""
    if not (row := summary.largest_tested):
        return [[]]
    outcomes = {"best": row.best, "theorem": row.theorem, "open": row.open, **row.baselines}
    return [[f"n = {row.n_samples:,}", *_SCORES]] + [
        _scores(name, one.auc, one.log_loss, one.balanced_accuracy)
        for name, one in outcomes.items()
        if one and one.balanced_accuracy is not None
    ]


def _scores(name: str, auc: float | None, log_loss: float | None, balanced_accuracy: float) -> list[str]:
    return [CLASSIFIERS.get(name, name), number(auc, ".4f"), error(log_loss), percent(balanced_accuracy)]


def on_the_scores(classes: Sequence[Label], positive: Label | None = None) -> str:
    several = ", for each class against the rest and then averaged" * (len(classes) > 2)
    text = (
        f"AUC is the area under the ROC curve{several}. A lower log loss is better. "
        "Balanced accuracy is the mean of the classes' shares of right answers."
    )
    return text + f" Recall and precision are those of the class {_name(positive)}." * (positive is not None)


def assessment_tables(tested: Assessment) -> tuple[Rows, Rows, Rows]:
    """The errors, the other scores, and the confusion matrix."""
    errors = [["", "test error", "95% interval", "Brier"]]
    scores = [["", *_SCORES, *["recall", "precision"] * bool(tested.recall)]]
    for name, interval in tested.errors.items():
        brier = error(tested.brier[name])
        errors.append([CLASSIFIERS.get(name, name), percent(interval.estimate), span(interval, percent), brier])
        scores.append(_scores(name, tested.auc[name], tested.log_loss[name], tested.balanced_accuracy[name]))
        scores[-1] += [percent(shares[name]) for shares in (tested.recall, tested.precision) if shares]
    return errors, scores, _confusion_rows(tested.classes, tested.confusion)


def on_the_test(tested: Assessment) -> str:
    text = f"Each was fitted on {tested.n_training:,} samples, and tested on {tested.n_test:,} others."
    if tested.folds > 1:
        text = (
            f"Each was fitted {tested.folds} times on about {tested.n_training:,} samples, so that all "
            f"{tested.n_test:,} were tested once. The intervals leave out how fits vary, and may be a little narrow."
        )
    if tested.threshold is not None:
        text += f" The models say {_name(tested.positive)} from a probability of {tested.threshold:g} on."
    return text


def trade_off_table(trade: TradeOff) -> Rows:
    return [["limit", "nonzeros", "columns", "error", "Brier"]] + [
        [
            size(one.max_nonzeros or NO_LIMIT) + " *" * (one is trade.smallest),
            *(number(one.nnz), number(one.columns, ".1f"), percent(one.error), error(one.brier)),
        ]
        for one in trade.limits
    ]


def on_the_trade_off(trade: TradeOff, n_rows: int, is_taken: bool) -> str:
    return (
        f"Fits within each limit of nonzeros, cross-validated on {n_rows:,} training samples. The star marks the "
        f"smallest within one standard error, {percent(trade.standard_error)}, of the least error. "
    ) + ("The saved model has that limit." if is_taken else "--smallest would take it.")


def _name(label: Label | None) -> Verbatim:
    return Verbatim(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(label)))


def _confusion_rows(classes: list[Label], confusion: list[list[int]]) -> Rows:
    names = list(map(_name, classes))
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
