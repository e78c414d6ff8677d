"""Runs that go into SQLite in bulk are the runs that MLflow's client would write."""

import math
import shutil
import sqlite3
from contextlib import closing

import pytest
from mirrors import mirror_once
from support import mlflow_runs, result_of, tiny

from pipeline.core import Sizes
from pipeline.tracking import Store
from pipeline.tracking._sqlite import has_known_tables, write_all
from pipeline.tracking._writing import Entry, Figure, write
from pipeline.trial import TrialSpec

pytest_plugins = ["stores"]

ODD = [Figure(name, value, 5) for name, value in {"nan": math.nan, "high": math.inf, "low": -math.inf, "n": 3}.items()]
FIRST = Entry(
    None,
    "größer",
    3,
    {"status": "running", "long": "x" * 9000},
    {"h": 2, "seed": None, "long": "x" * 7000},
    [*ODD, Figure("a", 0.1, 5, 2), Figure("a", 0.9, 6, 1), Figure("b", 0.1, 5, 1)],
)
MORE = [Figure("a", 0.1, 5, 2), Figure("a", 0.5, 9, 0), Figure("b", 0.7, 4, 2), Figure("nan", 0.5, 6)]
SECOND = FIRST._replace(tags={"status": "failed"}, figures=MORE, status="FAILED", end=9)
THIRD = FIRST._replace(tags={}, parameters={}, figures=[], had_ended=True)


def rows(file, run_id):
    """Of all tables, so that one which a new MLflow writes to is noticed."""
    with closing(sqlite3.connect(file)) as database:
        return sorted(line.replace(run_id, "ID") for line in database.iterdump())


def test_the_rows_are_those_of_the_client(store, tmp_path):
    client = store.client()
    experiment = client.get_experiment(client.create_experiment("name", (tmp_path / "artifacts").as_uri()))
    other = Store.named(f"sqlite:///{shutil.copy(store.file, 'other.db')}")
    assert has_known_tables(other.file)
    theirs = ours = None
    for entry in (FIRST, SECOND, THIRD):
        theirs = write(client, experiment.experiment_id, entry._replace(run_id=theirs))
        (ours,) = write_all(other.file, experiment, [entry._replace(run_id=ours)])
        assert rows(other.file, ours) == rows(store.file, theirs)


@pytest.mark.parametrize("deleted", ["run", "experiment"])
def test_nothing_is_written_beside_what_was_deleted(deleted, store):
    client = store.client()
    experiment = client.get_experiment(client.create_experiment("name"))
    (run_id,) = write_all(store.file, experiment, [FIRST])
    client.delete_run(run_id) if deleted == "run" else client.delete_experiment(experiment.experiment_id)
    before = rows(store.file, run_id)
    with pytest.raises(LookupError):
        write_all(store.file, experiment, [FIRST, *[SECOND._replace(run_id=run_id)] * (deleted == "run")])
    assert rows(store.file, run_id) == before


def test_tables_of_another_shape_are_left_to_the_client(store, threaded, monkeypatch):
    with closing(sqlite3.connect(store.file)) as database:
        database.execute("ALTER TABLE metrics ADD COLUMN novelty TEXT")
    monkeypatch.delattr("pipeline.tracking._sqlite.write_all")
    mirror_once(store, tiny()[0], "id", [result_of(TrialSpec("search", 60, Sizes(2, 1, 1, 20, 8)), 0.1)])
    assert [run.data.metrics["root_l2"] for run in mlflow_runs(store.file)[1] if run.data.metrics] == [0.1]
