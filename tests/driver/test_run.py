"""Whole studies through the command line, on real Ray, Optuna and MLflow."""

import itertools
import json
import shutil
import socket
import subprocess
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd
import pytest
from servers import PIPES, descendants, started, wait_until
from support import HARDMAX, assert_recorded_once, hardmax, mlflow_runs, write_config

from pipeline import SparseEncoder

SIZES = ["h", "I", "N", "L_n", "d_ff"]
METRICS = ["nnz", "misclassification_risk", "excess_risk", "root_l2"]
NEW_STORE = "--tracking-uri", "sqlite:///runs/mlflow.db"  # a copy of a study would go on with its own


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder in which the tiny study has run, and what the command printed."""
    folder = tmp_path_factory.mktemp("finished")
    (folder / "pipeline.py").write_text("raise SystemExit('a script of the user, which no worker may import')")
    done = subprocess.run([*HARDMAX, "run", write_config(folder)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder, done


def trials_of(folder):
    return pd.read_csv(folder / "runs/tiny/trials.csv").set_index("key")


def assert_all_finished_once(folder):
    assert_recorded_once(folder / "runs/tiny", folder / "runs/mlflow.db")
    assert {run.info.status for run in mlflow_runs(folder / "runs/mlflow.db")[1]} == {"FINISHED"}


def test_every_size_is_searched_refitted_and_set_beside_the_theorem(finished):
    folder, done = finished
    trials = trials_of(folder)
    assert set(trials.status) == {"complete"}
    assert (trials.nnz <= trials.L_n).all()
    summary = json.loads((folder / "runs/tiny/summary.json").read_text())
    for row, prescribed in zip(summary["sizes"], [[4, 5, 45, 263, 10], [7, 6, 54, 747, 16]], strict=True):
        search, refit, theorem = (group for _, group in by_phase(trials[trials.n_samples == row["n_samples"]]))
        assert (len(search.drop_duplicates(SIZES)), sorted(refit.seed), sorted(theorem.seed)) == (4, [0, 1], [0, 1])
        assert refit[SIZES].to_numpy().tolist() == [search.sort_values(["root_l2", *SIZES])[SIZES].iloc[0].tolist()] * 2
        assert theorem[SIZES].to_numpy().tolist() == [prescribed] * 2
        assert row["best"]["misclassification_risk"] == pytest.approx(refit.misclassification_risk.mean())
        assert f"{refit.misclassification_risk.mean():.2%}" in done.stdout
    models = {path.stem: SparseEncoder.load(path).nnz for path in (folder / "runs/tiny/models").iterdir()}
    assert models == trials[trials.phase != "search"].nnz.to_dict()
    assert "16/16 trials done" in done.stderr


def by_phase(trials):
    return trials.groupby(pd.Categorical(trials.phase, ["search", "refit", "theorem"]), observed=True)


def test_mlflow_nests_study_size_and_trial_with_the_same_figures(finished):
    folder, _ = finished
    assert_all_finished_once(folder)
    client, runs = mlflow_runs(folder / "runs/mlflow.db")
    by_id, trials = {run.info.run_id: run for run in runs}, trials_of(folder)
    (root,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
    assert Counter(run.data.tags["level"] for run in runs) == {"study": 1, "size": 2, "trial": 16}
    for run in (run for run in runs if "trial_key" in run.data.tags):
        row, parent = trials.loc[run.data.tags["trial_key"]], by_id[run.data.tags["mlflow.parentRunId"]]
        assert [int(run.data.params[name]) for name in SIZES] == row[SIZES].tolist()
        assert [run.data.metrics[name] for name in METRICS] == row[METRICS].tolist()
        assert (parent.info.run_name, parent.data.tags["mlflow.parentRunId"]) == (
            f"n={row.n_samples}",
            root.info.run_id,
        )
    assert sorted(point.step for point in client.get_metric_history(root.info.run_id, "best_root_l2")) == [60, 240]
    assert "report.html" in [file.path for file in client.list_artifacts(root.info.run_id)]


def test_the_same_command_trains_nothing_and_refills_a_new_store(finished, tmp_path):
    shutil.copytree(finished[0] / "runs/tiny", "runs/tiny")
    for _ in range(2):
        assert hardmax("run", write_config(), *NEW_STORE).stdout == finished[1].stdout
        assert_all_finished_once(tmp_path)
    pd.testing.assert_frame_equal(trials_of(tmp_path), trials_of(finished[0]), check_like=True)


def test_mlflow_follows_findings_that_change_without_new_trials(finished, tmp_path):
    shutil.copytree(finished[0] / "runs/tiny", "runs/tiny")
    for seeds in (2, 1):
        summary = json.loads(hardmax("run", write_config(seeds=seeds), *NEW_STORE, "--json").stdout)
        by_name = {run.info.run_name: run.data.metrics for run in mlflow_runs(tmp_path / "runs/mlflow.db")[1]}
        for row, setting in itertools.product(summary["sizes"], ("best", "theorem")):
            logged = [by_name[f"n={row['n_samples']}"][f"{setting}_{name}"] for name in METRICS]
            assert logged == [row[setting][name] for name in METRICS]


def test_without_its_journal_a_study_is_refused_and_keeps_its_trials(finished, tmp_path):
    shutil.copytree(finished[0] / "runs/tiny", "runs/tiny", ignore=shutil.ignore_patterns("*.log"))
    done = hardmax("run", write_config())
    assert (done.returncode, len(trials_of(tmp_path))) == (2, 16)
    assert "journal.log is missing" in done.stderr


def test_a_store_that_is_down_costs_one_warning_and_no_password(finished):
    shutil.copytree(finished[0] / "runs/tiny", "runs/tiny")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = hardmax("run", write_config(), "--tracking-uri", f"http://me:s3cret@127.0.0.1:{closed.getsockname()[1]}")
    assert (done.returncode, done.stdout, done.stderr.count("warning: MLflow")) == (0, finished[1].stdout, 1)
    assert "s3cret" not in done.stderr


def test_the_report_is_rebuilt_from_the_folder_alone(finished):
    original = finished[0] / "runs/tiny"
    shutil.copytree(original, "copy", ignore=shutil.ignore_patterns("report.html", "summary.json"))
    assert json.loads(hardmax("report", "copy", "--json").stdout) == json.loads((original / "summary.json").read_text())
    assert Path("copy/report.html").read_text() == (original / "report.html").read_text()


@pytest.mark.slow
def test_the_ui_serves_the_runs_on_loopback_and_ends_cleanly(finished):
    shutil.copy(finished[0] / "runs/mlflow.db", "copy.db")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        arguments = ["ui", "--port", port, "--tracking-uri", "sqlite:///copy.db"]
        assert "--port: cannot listen" in hardmax(*arguments).stderr
    with started(*HARDMAX, *arguments, **PIPES) as ui:
        assert ui.stdout.readline().startswith(f"http://127.0.0.1:{port}/#/experiments/1/runs?workflowType=machine_")
        connection = HTTPConnection("127.0.0.1", port)
        query = json.dumps({"experiment_ids": ["1"]})
        connection.request("POST", "/api/2.0/mlflow/runs/search", query, {"Content-Type": "application/json"})
        assert len(json.load(connection.getresponse())["runs"]) == 19
        connection.close()
        config = shutil.copytree(finished[0] / "runs/tiny", "again") / Path("config.yaml")
        Path("again/study.json").write_text(Path("again/study.json").read_text().replace('"id": "', '"id": "x'))
        through_http = hardmax("run", config, "--out", "again", "--json", "--tracking-uri", f"http://127.0.0.1:{port}")
        assert (json.loads(through_http.stdout)["name"], "warning" in through_http.stderr) == ("tiny", False)
        assert {link.laddr.ip for process in descendants(ui) for link in process.net_connections()} == {"127.0.0.1"}
        ui.terminate()
        assert ui.wait(60) == 0
        wait_until(lambda: not descendants(ui), 30)
