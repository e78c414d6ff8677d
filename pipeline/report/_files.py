"""Writing a report. In figures/ and tables/, only what an earlier build wrote is replaced or removed."""

from collections.abc import Mapping, Sequence
from os.path import lexists
from pathlib import Path

from pipeline.core import write_atomically
from pipeline.report import _exports
from pipeline.report._exports import Table
from pipeline.report._findings import Findings, Lineup
from pipeline.report._pages import side_by_side_page, study_page
from pipeline.report._plots import Plot, draw, of_a_study, of_several
from pipeline.study import StudyFolder


def write_report(findings: Findings, folder: StudyFolder) -> list[Path]:
    """Returns the files that it could not write, because the user has one of that name."""
    plots, tables = draw(of_a_study(findings), findings, with_files=True), _exports.of_a_study(findings)
    return _write(folder, study_page(findings, plots, tables), plots, tables)


def write_side_by_side(lineup: Lineup, links: Sequence[str], folder: StudyFolder) -> list[Path]:
    plots, tables = draw(of_several(lineup), lineup, with_files=True), _exports.of_several(lineup)
    return _write(folder, side_by_side_page(lineup, plots, tables, links), plots, tables)


def _write(folder: StudyFolder, page: str, plots: Mapping[str, Plot], tables: Mapping[str, Table]) -> list[Path]:
    write_atomically(folder.report, page.encode())
    return _replace(folder.figures, plots) + _replace(folder.tables, tables)


def _replace(folder: Path, named: Mapping[str, Plot | Table]) -> list[Path]:
    files = {f"{name}.{kind}": content for name, one in named.items() for kind, content in one.files.items()}
    folder.mkdir(exist_ok=True)
    record = folder.with_name(f".{folder.name}-written")
    ours = set(record.read_text().split()) if record.exists() else set()
    theirs = {name for name in files.keys() - ours if lexists(folder / name)}
    for path in folder.iterdir():
        if path.name in ours - files.keys():
            path.unlink()
    write_atomically(record, "\n".join(sorted(files.keys() - theirs)).encode())
    for name in files.keys() - theirs:
        write_atomically(folder / name, files[name])
    return [folder / name for name in sorted(theirs)]
