"""From folders to findings: which studies are meant, and where their report goes."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from pipeline.analysis import Summary, summarize
from pipeline.core import InputError, write_atomically
from pipeline.driver._destination import claim, members_of
from pipeline.model import Model
from pipeline.report import Findings, Lineup, write_report, write_side_by_side
from pipeline.search import importances
from pipeline.study import Study, StudyFolder
from pipeline.trial import TrialResult

_DEFAULT_OUT = Path("runs", "side-by-side")
_MAX_STUDIES = 100


class Report(NamedTuple):
    """What was written to a folder: the findings of one study, or of several side by side."""

    folder: StudyFolder
    findings: Findings | Lineup


def report_on(paths: Sequence[Path], out: Path | None, warn: Callable[[str], None]) -> Report:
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
        return Report(target, write_findings(target, *read[0], warn, folders[0]))
    lineup = Lineup([Findings(study, summarize(study, results), results) for study, results in read])
    document = json.dumps(_as_data(lineup), indent=2, ensure_ascii=False)
    write_atomically(target.summary, document.encode())
    _warn_of(write_side_by_side(lineup, [_link(folder.report, target.path) for folder in folders], target), warn)
    return Report(target, lineup)


def write_findings(
    folder: StudyFolder,
    study: Study,
    results: Sequence[TrialResult],
    warn: Callable[[str], None],
    origin: StudyFolder | None = None,
) -> Findings:
    """`origin` is the study's own folder, if the report goes to another."""
    summary = summarize(study, results)
    findings = Findings(study, summary, results, importances(study, results), _final_model(origin or folder, summary))
    write_atomically(folder.summary, findings.summary.model_dump_json(indent=2).encode())
    _warn_of(write_report(findings, folder), warn)
    return findings


def _final_model(folder: StudyFolder, summary: Summary) -> Model | None:
    """A report is made without it too, as from a folder that was copied without its models."""
    with suppress(InputError):
        if (winner := summary.winning_model) and winner.is_final_fit and folder.model(winner.key).is_file():
            return Model.load(folder.model(winner.key))
    return None


def _warn_of(kept: Sequence[Path], warn: Callable[[str], None]) -> None:
    if names := ", ".join(map(str, kept)):
        warn(f"hardmax did not write {names}, and keeps them; move them away to get the report's")


def _as_data(lineup: Lineup) -> dict[str, Any]:
    contrasts = {label: contrast.model_dump(mode="json") for label, contrast in lineup.contrasts.items()}
    return {
        "studies": [member.summary.model_dump(mode="json") for member in lineup.members],
        "contrasts": [contrasts.get(label) for label in lineup.labelled],
        "controls": [check.model_dump(mode="json") for check in lineup.control_checks],
        "thresholds": [threshold.model_dump(mode="json") for threshold in lineup.thresholds],
    }


def _link(report: Path, origin: Path) -> str:
    return quote(os.fsencode(os.path.relpath(report.resolve(), origin.resolve()))) if report.is_file() else ""
