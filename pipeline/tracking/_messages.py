"""What the driver and the mirror's process tell each other. Results are not among it: the folder has those."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pipeline.data import Facts
from pipeline.tracking._labels import Curves, Findings
from pipeline.tracking._store import Store
from pipeline.trial import Curve, TrialSpec


class Assignment(NamedTuple):
    """The driver's first message. The config is plain data, so that the mirror runs no code of the user."""

    store: Store
    config: dict[str, Any]
    facts: Facts
    folder: Path
    study_id: str
    is_replacement: bool  # for a process that died


class Running(NamedTuple):
    """A trial's learning curve so far."""

    spec: TrialSpec
    curve: Curve


class Ending(NamedTuple):
    """The driver's last message: the MLflow status of the study's run, and what is to be logged on it."""

    status: str
    curves: Curves | None = None
    findings: Findings | None = None
    paths: Sequence[Path] = ()  # files and folders
    winner: Path | None = None


class Connected(NamedTuple):
    """This and the rest are the mirror's."""

    experiment_id: str


class Progress(NamedTuple):
    n_handled: int  # runs that were read, written or deleted since the last message
    n_left: int  # trials that the store may lack


class Uploading(NamedTuple):
    """All runs have ended. Only files are left."""


class Fault(NamedTuple):
    """Neither text has a password."""

    traceback: str
    warning: str  # empty if this is no news yet
    topic: Literal["runs", "package", "files"] = "runs"  # each gets one warning


class Done(NamedTuple):
    is_whole: bool
    model_uri: str | None = None


def falling_behind(reason: str) -> str:
    return (
        f"MLflow is not being updated ({reason}). No result is lost: it catches up once it works, "
        "while the study runs or when the study is run again."
    )
