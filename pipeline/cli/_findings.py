"""From folders to findings: which studies are meant, and where their report goes."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pipeline.analysis import Summary, summarize
from pipeline.cli._destination import claim, members_of
from pipeline.cli._output import warn
from pipeline.cli._terminal import print_side_by_side, print_study
from pipeline.core import InputError, write_atomically
from pipeline.report import Findings, Lineup, write_report, write_side_by_side
from pipeline.search import importances
from pipeline.study import Study, StudyFolder
from pipeline.trial import TrialResult

_DEFAULT_OUT = Path("runs", "side-by-side")
_MAX_STUDIES = 100


def report_on(paths: Sequence[Path], out: Path | None, as_json: bool) -> None:
    """Each path is a study's folder, or one that holds or lists several."""
    folders = [StudyFolder(member) for path in paths for member in members_of(path)]
    if len(folders) > _MAX_STUDIES:
        raise InputError(f"DIR: {len(folders)} studies are over the limit of {_MAX_STUDIES} for one report; give fewer")
    read = [(folder.read_study(), folder.read_results()) for folder in folders]
    target = StudyFolder(out or (paths[0] if len(paths) == 1 else _DEFAULT_OUT))
    is_in_place = len(paths) == 1 and target.path.resolve() == paths[0].resolve()
    if not (is_in_place and target.manifest.exists()):
        claim(target, None if is_in_place else [folder.path for folder in folders])
    if len(read) == 1:
        study, results = read[0]
        print_findings(target, study, write_findings(target, study, results), results, as_json)
        return
    lineup = Lineup([Findings(study, summarize(study, results), results) for study, results in read])
    document = json.dumps(_as_data(lineup), indent=2, ensure_ascii=False)
    write_atomically(target.summary, document.encode())
    _warn_of(write_side_by_side(lineup, [_link(folder.report, target.path) for folder in folders], target))
    if as_json:
        print(document)
    else:
        print_side_by_side(lineup, target.report)


def write_findings(folder: StudyFolder, study: Study, results: Sequence[TrialResult]) -> Summary:
    summary = summarize(study, results)
    write_atomically(folder.summary, summary.model_dump_json(indent=2).encode())
    _warn_of(write_report(Findings(study, summary, results, importances(study, results)), folder))
    return summary


def print_findings(
    folder: StudyFolder, study: Study, summary: Summary, results: Sequence[TrialResult], as_json: bool
) -> None:
    if as_json:
        print(summary.model_dump_json(indent=2))
    else:
        print_study(Findings(study, summary, results), folder.report)


def _warn_of(kept: Sequence[Path]) -> None:
    if kept:
        warn(f"hardmax did not write {', '.join(map(str, kept))}, and keeps them; move them away to get the report's")


def _as_data(lineup: Lineup) -> dict[str, Any]:
    contrasts = {label: contrast.model_dump(mode="json") for label, contrast in lineup.contrasts.items()}
    return {
        "studies": [member.summary.model_dump(mode="json") for member in lineup.members],
        "contrasts": [contrasts.get(label) for label in lineup.labelled],
    }


def _link(report: Path, origin: Path) -> str:
    return quote(os.fsencode(os.path.relpath(report.resolve(), origin.resolve()))) if report.is_file() else ""
