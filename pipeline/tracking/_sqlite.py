"""Writing many runs to a SQLite store in one transaction.

MLflow's client takes five transactions for a run and an object for each row, and so tens of times as long.
The rows are those that it would write: tests/tracking/test_sqlite.py compares them.
"""

import math
import sqlite3
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from secrets import token_hex

from mlflow.entities import Experiment
from mlflow.utils.uri import append_to_uri_path
from mlflow.utils.validation import MAX_PARAM_VAL_LENGTH

from pipeline.tracking._writing import Entry, as_text, within_limits

_FIGURE = "run_uuid, key, value, is_nan, timestamp, step"
_COLUMNS = {
    "runs": "run_uuid, name, start_time, artifact_uri, experiment_id, "
    "source_type, source_name, entry_point_name, source_version, user_id, lifecycle_stage, "
    "status, end_time, deleted_time",
    "tags": "run_uuid, key, value",
    "params": "run_uuid, key, value",
    "metrics": _FIGURE,
    "latest_metrics": _FIGURE,
}
_CREATE = f"""
    INSERT INTO runs ({_COLUMNS["runs"]})
    VALUES (?, ?, ?, ?, ?, 'UNKNOWN', '', '', '', 'unknown', 'active', 'RUNNING', NULL, NULL)
"""
_SET_STATUS = """
    UPDATE runs SET status = ?, end_time = coalesce(?, end_time)
    WHERE run_uuid = ? AND lifecycle_stage = 'active'
    AND (SELECT lifecycle_stage FROM experiments WHERE experiment_id = runs.experiment_id) = 'active'
"""
_SET_LATEST = f"""
    INSERT INTO latest_metrics ({_FIGURE}) VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (key, run_uuid) DO UPDATE
    SET value = excluded.value, is_nan = excluded.is_nan, timestamp = excluded.timestamp, step = excluded.step
    WHERE (excluded.step, excluded.timestamp, excluded.value) > (step, timestamp, value)
"""


def has_known_tables(file: Path) -> bool:
    """If a release of MLflow changes them, its client has to do the writing."""
    with closing(_connect(file)) as database:
        return all(
            {name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])}
            == set(columns.split(", "))
            for table, columns in _COLUMNS.items()
        )


def write_all(file: Path, experiment: Experiment, entries: Sequence[Entry]) -> list[str]:
    """Gives the runs' ids. The rows are made first, so that the store is locked only while they go in."""
    ids = [entry.run_id or _new_id() for entry in entries]
    runs, statuses, tags, parameters, figures, latest = [], [], [], [], [], list[tuple]()
    for run_id, entry in zip(ids, entries, strict=True):
        if not entry.run_id:
            artifacts = append_to_uri_path(experiment.artifact_location, run_id, "artifacts")
            runs.append((run_id, entry.name, entry.start, artifacts, int(experiment.experiment_id)))
            tags.append((run_id, "mlflow.runName", entry.name))
        statuses.append((entry.status, entry.end, run_id))
        tags += [(run_id, *tag) for tag in within_limits(entry.tags).items()]
        parameters += [(run_id, key, text[:MAX_PARAM_VAL_LENGTH]) for key, text in as_text(entry.parameters).items()]
        in_order = sorted(entry.figures, key=lambda figure: (figure.step, figure.timestamp))
        own = [(run_id, name, *_storable(value), timestamp, step) for name, value, timestamp, step in in_order]
        figures += own
        latest += {row[1]: row for row in own}.values()
    with closing(_connect(file)) as database, database:
        database.executemany(_CREATE, runs)
        if database.executemany(_SET_STATUS, statuses).rowcount < len(entries):
            raise LookupError("a run of the study, or its experiment, has been deleted")
        database.executemany("INSERT OR REPLACE INTO tags (run_uuid, key, value) VALUES (?, ?, ?)", tags)
        database.executemany("INSERT OR IGNORE INTO params (run_uuid, key, value) VALUES (?, ?, ?)", parameters)
        database.executemany(f"INSERT OR IGNORE INTO metrics ({_FIGURE}) VALUES (?, ?, ?, ?, ?, ?)", figures)
        database.executemany(_SET_LATEST, latest)
    return ids


def delete_metrics(file: Path, run_id: str, prefixes: Sequence[str]) -> None:
    """Those whose names begin with any of these. MLflow's client has no such call."""
    with closing(_connect(file)) as database, database:
        for table in ("metrics", "latest_metrics"):
            rows = [(run_id, prefix) for prefix in prefixes]
            database.executemany(f"DELETE FROM {table} WHERE run_uuid = ? AND instr(key, ?) = 1", rows)


def _new_id() -> str:
    """Ids that rise keep a transaction's rows together in each index. Random ones cost more as the store grows."""
    return f"{time.time_ns():016x}{token_hex(8)}"


def _storable(value: float) -> tuple[float, bool]:
    """The value as MLflow keeps it, and whether it stands for NaN."""
    if math.isfinite(value):
        return value, False
    return (0.0, True) if math.isnan(value) else (math.copysign(sys.float_info.max, value), False)


def _connect(file: Path) -> sqlite3.Connection:
    """Never makes the file."""
    return sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True, timeout=20, isolation_level="IMMEDIATE")
