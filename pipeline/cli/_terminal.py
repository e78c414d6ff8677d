"""Findings in 80 columns."""

import textwrap
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING

from pipeline.analysis import Assessment, TradeOff
from pipeline.cli._output import stdout
from pipeline.core import printable
from pipeline.report import Findings, Lineup, errors_side_by_side
from pipeline.wording import (
    answer,
    assessment_tables,
    comparison_table,
    conclusion,
    confusion_table,
    contrast_table,
    error_table,
    on_a_threshold,
    on_the_confusion,
    on_the_intervals,
    on_the_scores,
    on_the_test,
    on_the_trade_off,
    phrases,
    remarks,
    score_table,
    slope_table,
    trade_off_table,
)

if TYPE_CHECKING:  # `hardmax fit` should not wait for Optuna
    from pipeline.driver import Report

_WIDTH = 80
_LONGEST_NAME = 20
_MISTAKES_LISTED = 10


def print_report(report: "Report", as_json: bool) -> None:
    if as_json:
        print(report.folder.summary.read_text("utf-8"))
    elif isinstance(report.findings, Lineup):
        print_side_by_side(report.findings, report.folder.report)
    else:
        print_study(report.findings, report.folder.report)


def print_study(findings: Findings, report: Path) -> None:
    study, summary = findings.study, findings.summary
    _print("")
    header, *rows = comparison_table(summary)
    if not _fits(_WIDTH, [header, *rows]):  # a remark says that they are caps
        header = [title.removesuffix(" cap") for title in header]
    for line, row in zip(_aligned([header, *rows], left=1), [header, *rows], strict=True):
        _print(line, "bold" if row is header else None if row[0] else "dim")
    _print("")
    if summary.winning_model:
        _print_table(error_table(summary), on_the_intervals(study.facts))
        if (scores := score_table(summary))[1:]:
            _print_table(scores, on_the_scores(study.facts.classes))
        _print_table(within(_WIDTH, confusion_table(summary)), on_the_confusion(summary))
    _print_scaling(findings)
    for remark in remarks(study, summary, findings.results):
        _fold(remark, hanging="  ")
    if sentences := conclusion(summary):
        _print("")
        _print("What was found", "bold")
        for sentence in sentences:
            _fold(sentence, indent="- ", hanging="  ")
        _print("")
    _print(f"Report: {report}")


def print_side_by_side(lineup: Lineup, report: Path) -> None:
    _print("")
    for label, member in lineup.labelled.items():
        _fold(label, style="bold")
        _print_scaling(member)
    if lineup.tested:
        _print_table(
            errors_side_by_side(lineup), "Each study's best setting at its largest n, as means over the seeds."
        )
    if lineup.known:
        _print(f"The root L2 error against that of {lineup.reference}, with 95% intervals", "bold")
        header, *rows = contrast_table(lineup.contrasts)
        numbers = {label: str(number) for number, label in enumerate(lineup.labelled, 1)}
        _print_with_verdicts([header, *([numbers[label], *cells] for label, *cells in rows)])
    for threshold in lineup.thresholds:
        _fold(on_a_threshold(threshold), hanging="  ")
    _print(f"Report: {report}")


def print_assessment(assessment: Assessment) -> None:
    errors, scores, confusion = assessment_tables(assessment)
    _print_table(errors, on_the_test(assessment))
    _print_table(scores, on_the_scores(assessment.classes, assessment.positive))
    _print_table(
        within(_WIDTH, confusion),
        "The encoder's test samples, each counted once, by true class and, across, by predicted class.",
    )


def print_trade_off(trade: TradeOff, n_rows: int, is_taken: bool) -> None:
    _print_table(trade_off_table(trade), on_the_trade_off(trade, n_rows, is_taken))


def _print_scaling(findings: Findings) -> None:
    """The slopes and their verdicts, or the sentences that stand in for them."""
    if not findings.is_known or all(slope.estimate is None for slope in findings.summary.slopes.values()):
        for statement in answer(findings.study, findings.summary):
            _fold(" ".join(statement), hanging="  ")
        _print("")
        return
    if findings.study.config.task.control:
        _fold("This is a negative control, so its exponents should not match.")
    _print_with_verdicts(slope_table(findings.summary))


def _print_table(rows: phrases.Rows, caption: str) -> None:
    for place, line in enumerate(_aligned(rows, left=0) if rows[1:] else ()):
        _print(line, None if place else "bold")
    _fold(caption, style="dim")
    _print("")


def _print_with_verdicts(rows: phrases.Rows) -> None:
    """Each verdict goes under its row, and one that all share is said once."""
    header, *lines = _aligned([row[:-1] for row in rows], left=0)
    verdicts = [row[-1] for row in rows[1:]]
    _print(header, "bold")
    is_shared = len(set(verdicts)) == 1 and len(verdicts) > 1
    for line, verdict in zip(lines, verdicts, strict=True):
        _print(line)
        if not is_shared:
            _fold(verdict, indent="  ", hanging="  ")
    if is_shared:
        _fold(f"{verdicts[0]} (all rows)", hanging="  ")
    _print("")


def _aligned(rows: phrases.Rows, left: int) -> list[str]:
    """All columns are flush right, except the one numbered `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    gap = "  " if sum(widths) + 2 * (len(widths) - 1) <= _WIDTH else " "
    specs = [f"{'<' if place == left else '>'}{width}" for place, width in enumerate(widths)]
    return [gap.join(map(format, row, specs)) for row in rows]


def _fold(text: str, indent: str = "", hanging: str = "", style: str | None = None) -> None:
    for line in textwrap.wrap(text, _WIDTH, initial_indent=indent, subsequent_indent=hanging, break_on_hyphens=False):
        _print(line, style)


def _print(line: str, style: str | None = None) -> None:
    stdout.print(printable(line), style=style, soft_wrap=True)


def within(width: int, table: phrases.Rows) -> phrases.Rows:
    """A confusion matrix cut to this width: with its names, with letters for columns, or as its commonest mistakes."""
    if _fits(width, table):
        return table
    (corner, *names), *body = table
    names = [name[: _LONGEST_NAME - 3] + "..." if name[_LONGEST_NAME:] else name for name in names]
    if len(names) <= len(ascii_lowercase):
        letters = ascii_lowercase[: len(names)]
        rows = ([f"{letter}: {name}", *row[1:]] for letter, name, row in zip(letters, names, body, strict=True))
        if _fits(width, lettered := [[corner, *letters], *rows]):
            return lettered
    mistakes = [
        [names[true], names[predicted], count]
        for true, row in enumerate(body)
        for predicted, count in enumerate(row[1:])
        if predicted != true and count != "0"
    ]
    mistakes.sort(key=lambda mistake: -int(mistake[2].replace(",", "")))
    return [[corner, "most often mistaken for", "rows"], *mistakes[:_MISTAKES_LISTED]]


def _fits(width: int, rows: phrases.Rows) -> bool:
    return sum(max(map(len, column)) + 1 for column in zip(*rows, strict=True)) - 1 <= width
