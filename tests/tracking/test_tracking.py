"""Which stores are accepted, and what the mirror logs to a real one, with made-up results in place of Ray's."""

import math
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import pytest
from mirrors import mirror_once
from support import hardmax, mlflow_runs, play, result_of, tiny, write_table

from pipeline.analysis import summarize
from pipeline.core import InputError, Sizes, derive_seed
from pipeline.learners import Spline
from pipeline.study import Study
from pipeline.tracking import Ending, Store
from pipeline.trial import TrialSpec

pytest_plugins = ["stores"]

SIZES = Sizes(n_heads=8, n_copies=1, n_layers=2, max_nonzeros=60, d_ff=8)
ROUGH = {"task": {"kind": "rough", "p": 2, "l": 3, "d": 5, "draws": 2}, "search": {"trials": 2, "repeats": 2}}


@pytest.fixture
def mirrored(store, threaded):
    """Mirrors results as one start of a study would, and gives all runs by name."""

    def mirror(study, results, paths=(), summary=None):
        mirror_once(store, study, "id", results, Ending("FINISHED", None, summary and summary.model_dump(), paths))
        return {run.info.run_name: run for run in mlflow_runs(store.file)[1]}

    return mirror


def test_a_trial_has_its_task_shape_seeds_and_tags(mirrored):
    study, runner = tiny(**ROUGH, seed=7)
    specs = [TrialSpec("search", 60, SIZES), TrialSpec("profile", 60, SIZES, 1), TrialSpec.of_baseline("spline", 60, 1)]
    uses = [{"h_used": 8, "node": "a1b2"}, {"nnz": 58, "train_mse_gap": -0.01}, {}]
    runs = mirrored(study, [result_of(spec, 0.1, **used) for spec, used in zip(specs, uses, strict=True)])
    names = (f"search n=60 {SIZES}", f"profile n=60 {SIZES} seed=1", "baseline n=60 spline seed=1")
    search, profile, baseline = (runs[name].data for name in names)

    shape = {"l": "3", "d": "5", "p": "2", "K": "1", "d_k": "2", "d_model": str(8 * (5 + 3 + 4))}
    assert shape.items() <= search.params.items()
    assert (search.params["function_id"], profile.params["function_id"]) == ("rough-0 rough-1", "rough-1")
    assert (search.tags["edge"], search.tags["cap_binding"], profile.tags["cap_binding"]) == ("h N L_n", "h", "L_n")
    assert (profile.tags["selected_on"], profile.tags["device"]) == ("root_l2", "cpu")
    assert (search.tags["node"], "node" in profile.tags) == ("a1b2", False)
    assert profile.metrics["train_mse_gap"] == -0.01
    assert baseline.params["baseline"] == "spline"
    assert not {"d_model", "init_seed"} & baseline.params.keys()

    learner, source = Mock(wraps=Spline(inputs=((0, 0),))), Mock(facts=study.facts)
    learner.with_setting.return_value = learner
    source.at.return_value = Mock(wraps=runner.source)
    assert replace(runner, learner=learner, source=source).run(specs[0]).result.status == "complete"
    assert search.params["init_seed"].split() == [str(call.args[2]) for call in learner.fit.call_args_list]
    draws = source.at.return_value.training.call_args_list
    assert search.params["data_seed"].split() == [str(call.args[1]) for call in draws]


def test_the_sampler_seed_is_the_stem_of_those_that_the_search_uses(mirrored, monkeypatch):
    study, _ = tiny(sizes=[60], seed=7, seeds=1, theorem=False, search={"trials": 1, "warm_start": False})
    monkeypatch.setattr("pipeline.search._sampling._optuna_sampler", sampler := Mock(return_value=None))
    runs = mirrored(study, play(study, [], lambda spec: result_of(spec, 0.1)))
    assert sampler.call_args.args[-1] == derive_seed(runs["n=60"].data.params["sampler_seed"], 0)


def test_slopes_and_verdicts_follow_the_findings(mirrored):
    study, _ = tiny(**ROUGH, sizes=[100, 400], seeds=1, theorem=False)
    results = play(study, [], lambda spec: result_of(spec, spec.n_samples**-0.5, h_used=8))
    runs = mirrored(study, results, summary=(summary := summarize(study, results)))
    root = runs["tiny"].data
    assert (root.metrics["slope/root_l2"], root.metrics["slope/root_l2/theory"]) == (pytest.approx(-0.5), -0.4)
    assert root.tags["verdict/root_l2"] == summary.slopes["root_l2"].verdict
    assert "h" in runs["n=100"].data.tags["edge"].split()
    assert not any(map(math.isnan, root.metrics.values()))

    narrower, _ = tiny(**ROUGH, sizes=[100], seeds=1, theorem=False)
    assert math.isnan(
        mirrored(narrower, results, summary=summarize(narrower, results))["tiny"].data.metrics["slope/root_l2"]
    )


def test_a_table_has_findings_and_no_p_or_K(mirrored, tmp_path):
    study, _ = tiny(task={"kind": "file", "path": str(write_table(tmp_path / "t.csv"))}, sizes=[60], theorem=False)
    results = [result_of(TrialSpec("search", 60, SIZES), 0.1).model_copy(update={"root_l2": None})]
    runs = mirrored(study, results, summary=summarize(study, results))
    parameters = runs[f"search n=60 {SIZES}"].data.params
    assert (parameters["d_model"], "p" in parameters) == (str(8 * (2 + 2 + 4)), False)  # with a second token of zeros
    assert runs["tiny"].data.tags["verdict/h"].startswith("No verdict")


def test_folders_are_logged_whole_and_changed_parameters_do_no_harm(mirrored, tmp_path, monkeypatch):
    study, results = tiny()[0], [result_of(TrialSpec("search", 60, SIZES), 0.1)]
    mirrored(study, results)
    identity = study.identity()
    monkeypatch.setattr(Study, "identity", lambda self: identity | {"task.kind": "reworded", "task.new": 1})
    (tmp_path / "figures").mkdir()
    for name in ("figures/rate.pdf", "figures/rate.png", "report.html"):
        (tmp_path / name).write_text(name)
    root = mirrored(study, results, [tmp_path / name for name in ("figures", "report.html", "tables")])["tiny"]

    assert (root.data.params["task.kind"], root.data.params["task.new"]) == ("cross", "1")
    client, runs = mlflow_runs(tmp_path / "mlflow.db")
    assert len(runs) == 4
    assert [file.path for file in client.list_artifacts(root.info.run_id)] == ["figures", "report.html"]
    assert len(client.list_artifacts(root.info.run_id, "figures")) == 2


def test_sqlite_gets_statistics_once_it_has_many_runs(mirrored, store, monkeypatch):
    def has_statistics():
        with closing(sqlite3.connect(store.file)) as database:
            return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_stat1'").fetchone())

    study = tiny()[0]
    for module in ("_store", "_runs"):
        monkeypatch.setattr(f"pipeline.tracking.{module}.MANY_RUNS", 4)
    mirrored(study, [])
    store.gather_statistics()
    assert not has_statistics()
    mirrored(study, [result_of(TrialSpec("refit", 60, SIZES, seed), 0.1) for seed in range(4)])
    assert has_statistics()


@pytest.mark.parametrize(
    ("uri", "advice"),
    [
        ("mlruns", "write sqlite:///{here}/mlruns/mlflow.db"),
        ("runs/mlflow.db", "write sqlite:///{here}/runs/mlflow.db"),
        ("file:///data/my%20runs", "write sqlite:////data/my runs/mlflow.db"),
        ("file:./mlruns", "write sqlite:///{here}/mlruns/mlflow.db"),
        ("sqlite:///.", "such as sqlite:///{here}/mlflow.db"),
        ("localhost:5000", "write http://localhost:5000"),
        ("postgres://me:secret@localhost/runs", "write postgresql:// in place of postgres://"),
        ("postgresql://me:secret@localhost/runs", "run `pip install psycopg2-binary`"),
        ("postgresql+psycopg://me:secret@localhost/runs", "run `pip install 'psycopg[binary]'`"),
        ("postgresql://me:a@secret@localhost/runs", "write each @ in the password as %40"),
        ("postgresql://me:secret/runs", "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE"),
        ("me:secret@localhost", "write sqlite:///FOLDER/mlflow.db or http://HOST:PORT"),
    ],
)
def test_an_unusable_uri_is_refused_with_what_to_write(uri, advice, tmp_path, monkeypatch):
    for driver in ("psycopg", "psycopg2"):
        monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(InputError) as refusal:
        Store.named(uri)
    assert str(refusal.value).endswith(advice.format(here=tmp_path))
    assert "secret" not in str(refusal.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("uri", ["databricks", "databricks://profile", "databricks-uc", "databricks-uc://profile"])
@pytest.mark.parametrize("origin", ["--tracking-uri", "MLFLOW_TRACKING_URI"])
def test_databricks_is_refused_before_anything_is_written(uri, origin, tmp_path, monkeypatch):
    monkeypatch.setattr(Store, "client", pytest.fail)
    monkeypatch.setattr("pipeline.cli._run.run_suite", pytest.fail)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    for command in ("run", "ui"):
        done = hardmax(command, *[origin, uri] * origin.startswith("--"))
        assert (done.returncode, f"{origin}: Databricks is not supported" in done.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_plain_postgresql_gets_the_driver_that_is_installed(monkeypatch):
    from sqlalchemy import make_url

    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.setitem(sys.modules, "psycopg2", Mock())
    url = make_url(Store.named("postgresql://me:a%40b@localhost/runs").uri)
    assert (url.get_driver_name(), url.password, url.database) == ("psycopg2", "a@b", "runs")
