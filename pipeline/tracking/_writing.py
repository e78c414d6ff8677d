"""What is to be written to a run, and writing it through MLflow's client."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.utils.validation import MAX_TAG_VAL_LENGTH

RUNNING = "RUNNING"


class Figure(NamedTuple):
    """One value of a metric. MLflow stores a figure once, however often it is written."""

    name: str
    value: float
    timestamp: int
    step: int = 0


class Entry(NamedTuple):
    """A new run, or additions to one."""

    run_id: str | None  # None if it is new
    name: str
    start: int
    tags: Mapping[str, str]
    parameters: Mapping[str, Any]
    figures: Sequence[Figure]
    status: str = RUNNING
    end: int | None = None
    had_ended: bool = False


def write(client: MlflowClient, experiment_id: str, entry: Entry) -> str:
    """Gives the run's id. A run is RUNNING while it is written to, so that one that has ended is known to be whole."""
    run_id, tags = entry.run_id, within_limits(entry.tags)
    if not run_id:  # tags are cheapest when they go with the first call
        run_id, tags = client.create_run(experiment_id, entry.start, tags, entry.name).info.run_id, {}
    elif entry.had_ended:
        client.update_run(run_id, RUNNING)
    log(client, run_id, entry.parameters, entry.figures, tags)
    if entry.status != RUNNING:
        client.set_terminated(run_id, entry.status, entry.end)
    return run_id


def log(
    client: MlflowClient,
    run_id: str,
    parameters: Mapping[str, Any] | None = None,
    figures: Sequence[Figure] = (),
    tags: Mapping[str, str] | None = None,
) -> None:
    client.log_batch(
        run_id,
        [Metric(*figure) for figure in figures],
        [Param(*parameter) for parameter in as_text(parameters or {}).items()],
        [RunTag(*tag) for tag in (tags or {}).items()],
    )


def within_limits(tags: Mapping[str, str]) -> dict[str, str]:
    """MLflow cuts a long tag itself, but not one that comes with a new run."""
    return {key: text[:MAX_TAG_VAL_LENGTH] for key, text in tags.items()}


def as_text(parameters: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value) for key, value in parameters.items() if value is not None}


def as_figures(values: Mapping[str, float], timestamp: int, step: int = 0) -> list[Figure]:
    return [Figure(name, value, timestamp, step) for name, value in values.items()]
