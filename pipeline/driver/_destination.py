"""A folder that holds a report but no study. Its studies.json marks the report as ours, and lists what it is of."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from pipeline.core import InputError, write_atomically
from pipeline.study import StudyFolder

_INDEX = "studies.json"


class _Index(BaseModel):
    report_of: list[str] | Literal["subfolders"]  # relative to the index


def members_of(path: Path) -> list[Path]:
    """The studies that a folder stands for. Subfolders come in the order in which they ran."""
    if StudyFolder(path).manifest.exists() or not path.is_dir():
        return [path]
    if (index := _read_index(path)) and isinstance(index.report_of, list) and index.report_of:
        return [path / member for member in index.report_of]
    return sorted((manifest.parent for manifest in path.glob("*/study.json")), key=_start) or [path]


def refuse_to_overwrite(target: StudyFolder) -> None:
    if target.manifest.exists():
        raise InputError(f"--out: {target.path} holds a study, whose own report would be lost; choose another")
    if _read_index(target.path):
        return
    for path in (target.path / _INDEX, target.report, target.summary, target.figures, target.tables):
        if os.path.lexists(path):
            raise InputError(f"--out: {path} is not part of a report and would be overwritten; choose another")


def claim(target: StudyFolder, members: Sequence[Path] | None) -> None:
    """Without `members`, the folder goes on standing for the studies that it did."""
    refuse_to_overwrite(target)
    index = _read_index(target.path) or _Index(report_of="subfolders")
    if members:
        index = _Index(report_of=[os.path.relpath(member.resolve(), target.path.resolve()) for member in members])
    try:
        target.path.mkdir(parents=True, exist_ok=True)
        write_atomically(target.path / _INDEX, json.dumps(dict(index), indent=2).encode())
    except OSError as error:
        raise InputError(f"--out: cannot write to {target.path} ({error.strerror}); choose another") from None


def _read_index(path: Path) -> _Index | None:
    try:
        return _Index.model_validate_json((path / _INDEX).read_bytes())
    except (OSError, ValidationError):
        return None


def _start(path: Path) -> tuple[float, Path]:
    return min((result.finished_at for result in StudyFolder(path).read_results()), default=float("inf")), path
