"""Private. What a running study tells its caller, as data. `wording` puts it into lines, and the terminal draws it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.trial import TrialResult


@dataclass(frozen=True)
class Progress:
    """Of one sample size."""

    n_samples: int
    done: int
    left: int
    failed: int
    stopped: int
    best: TrialResult | None
    work_left: float | None  # in seconds of one worker; None until some trial has been timed
    longest_left: float = 0.0  # seconds until the last of its running trials should end


@dataclass(frozen=True)
class Started:
    description: str  # of the task
    name: str | None  # where it is one of several studies


@dataclass(frozen=True)
class Resumed:
    folder: Path
    n_kept: int
    n_retried: int
    changes: Sequence[str]  # to the config


@dataclass(frozen=True)
class Embedded:
    n_done: int
    n_texts: int


@dataclass(frozen=True)
class Advanced:
    """Sent before the first trial, twice a second while they run, and after the last."""

    sizes: Sequence[Progress]
    score_name: str
    slots: int | None  # how many trials can run at once; None while Ray starts
    seconds: float  # since the first was started
    is_last: bool = False


@dataclass(frozen=True)
class Tracking:
    """Where the runs go: to a server's page, or else, from a cluster, to a store that has none."""

    place: str
    is_link: bool


@dataclass(frozen=True)
class CatchingUp:
    """Sent now and then while a study that has ended waits for MLflow."""

    n_trials: int  # that MLflow may lack; with none, it is taking the study's files


@dataclass(frozen=True)
class Tracked:
    """MLflow has the whole study."""

    model_uri: str | None
    link: str | None


@dataclass(frozen=True)
class Failed:
    """The failed trials of one study. These events come last."""

    notes: Sequence[str]  # one for each
    n_trials: int
    logs: Path
    can_retry: bool
    scripts: Sequence[str]  # the user's Python files, which may not change within a study


@dataclass(frozen=True)
class Warned:
    """It may come from another thread, as `Tracking` may."""

    message: str


Event = Started | Resumed | Embedded | Advanced | Tracking | CatchingUp | Tracked | Failed | Warned

Listener = Callable[[Event], None]
