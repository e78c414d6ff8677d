"""Writing a report. In figures/ and tables/, only the names that a report can have are ever touched."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pipeline.core import write_atomically
from pipeline.report import _exports
from pipeline.report._findings import Findings, Lineup
from pipeline.report._pages import side_by_side_page, study_page
from pipeline.report._plots import FILE_FORMATS, OF_A_STUDY, OF_SEVERAL, Plot, draw
from pipeline.study import StudyFolder


def write_report(findings: Findings, folder: StudyFolder) -> None:
    plots = draw(OF_A_STUDY, findings, with_files=True)
    _write(folder, study_page(findings, plots), plots, _exports.of_a_study(findings))


def write_side_by_side(lineup: Lineup, links: Sequence[str], folder: StudyFolder) -> None:
    plots = draw(OF_SEVERAL, lineup, with_files=True)
    _write(folder, side_by_side_page(lineup, plots, links), plots, _exports.of_several(lineup))


def _write(folder: StudyFolder, page: str, plots: Mapping[str, Plot], tables: Mapping[str, bytes]) -> None:
    write_atomically(folder.report, page.encode())
    figures = {f"{name}.{kind}": content for name, plot in plots.items() for kind, content in plot.files.items()}
    ever_drawn = [*OF_A_STUDY, *([] if folder.manifest.exists() else OF_SEVERAL)]
    _replace(folder.figures, figures, ever_drawn, FILE_FORMATS)
    _replace(folder.tables, tables, _exports.TABLE_NAMES, _exports.TABLE_FORMATS)


def _replace(folder: Path, files: Mapping[str, bytes], names: Iterable[str], formats: Sequence[str]) -> None:
    folder.mkdir(exist_ok=True)
    for stale in {f"{name}.{kind}" for name in names for kind in formats} - files.keys():
        (folder / stale).unlink(missing_ok=True)
    for name, content in files.items():
        write_atomically(folder / name, content)
