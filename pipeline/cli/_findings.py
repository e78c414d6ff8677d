"""A study's findings, in its folder and in the terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.table import Table

from pipeline.analysis import Summary, comparison_table, remarks, summarize
from pipeline.cli._output import stdout
from pipeline.core import write_atomically
from pipeline.report import render_report
from pipeline.study import Study, StudyFolder
from pipeline.trial import TrialResult


def report_on(paths: Sequence[Path], out: Path | None, as_json: bool) -> None:
    for path in paths:
        folder = StudyFolder(path)
        study, results = folder.read_study(), folder.read_results()
        print_findings(folder, study, write_findings(folder, study, results), results, as_json)


def write_findings(folder: StudyFolder, study: Study, results: Sequence[TrialResult]) -> Summary:
    summary = summarize(study, results)
    write_atomically(folder.summary, summary.model_dump_json(indent=2).encode())
    write_atomically(folder.report, render_report(study, summary, results).encode())
    return summary


def print_findings(
    folder: StudyFolder, study: Study, summary: Summary, results: Sequence[TrialResult], as_json: bool
) -> None:
    if as_json:
        print(summary.model_dump_json(indent=2))
        return
    header, *rows = comparison_table(summary)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name, *cells in zip(header, *rows, strict=True):
        width = max(map(len, [name, *cells]))
        table.add_column(name, justify="left" if name == "setting" else "right", min_width=width)
    for row in rows:
        table.add_row(*row, style=None if row[0] else "dim")
    stdout.print(table, crop=False)
    for line in (*remarks(study, summary, results), f"Report: {folder.report}"):
        stdout.print(line, soft_wrap=True)
