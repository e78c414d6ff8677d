"""What a trial is given on real Ray, and what MLflow hears of it while it runs. The GPU is a logical one."""

import json
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend
from support import STEPPED, hardmax, mlflow_runs, write_config

from pipeline.cluster import Cluster, count_slots
from pipeline.cluster._slots import Capacity, NodeResources, refuse_unmet, slots_on
from pipeline.core import InputError
from pipeline.learners import Gradient
from pipeline.study import Resources, StudyFolder, prepare
from pipeline.trial import claim_device, thread_settings

LIVE_POINTS = "select count(*) from metrics join runs using (run_uuid) where status = 'RUNNING' and key like 'curve/%'"


def run_on_part_of_a_gpu(monkeypatch, learner):
    """The part leaves room for one trial at a time, so that the seed decides which are stopped."""

    def prepare_with_learner(config, copy):
        study, runner = prepare(config)
        return study, replace(runner, learner=learner)

    monkeypatch.setattr("pipeline.cluster._local._n_gpus", lambda resources: 1)
    monkeypatch.setattr("pipeline.driver._running.prepare", prepare_with_learner)
    config = write_config(**STEPPED, sizes=[200], seeds=1, theorem={"p": 1, "K": 1}, resources={"cpus": 1, "gpus": 0.6})
    return hardmax("run", config, on_ray=True)


def spy(folder):
    """The gradient learner, on a pretended card. It notes what it was given, and waits to see its curve in MLflow."""
    query = LIVE_POINTS

    class Spy(Gradient):  # defined here, so that it travels to the workers by value
        def __setstate__(self, state):
            import torch

            super().__setstate__(state)
            torch.cuda.synchronize = lambda: None
            torch.cuda.set_per_process_memory_fraction = lambda share: (folder / "share").write_text(str(share))

        def warm_up(self, device):
            """There is no card to load kernels on."""

        def fit(self, data, sizes, seed, device, monitor, mode=None):
            import numba
            import torch
            from threadpoolctl import threadpool_info

            def slow_monitor(milestone):
                goes_on, deadline = monitor(milestone), time.monotonic() + 120
                while len(data) == 200 and not (folder / "streamed").exists() and time.monotonic() < deadline:
                    time.sleep(0.1)
                    database = f"file:{folder}/runs/mlflow.db?mode=ro"
                    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(database, uri=True)) as store:
                        if store.execute(query).fetchone()[0]:
                            (folder / "streamed").touch()
                return goes_on

            classifier = super().fit(data, sizes, seed, "cpu", slow_monitor)
            pools = [torch.get_num_threads(), numba.get_num_threads(), *(p["num_threads"] for p in threadpool_info())]
            with (folder / "given").open("a") as file:
                print(device, max(pools), file=file)
            return classifier

    return Spy(**STEPPED["learner"])


def curves_in(database):
    client, runs = mlflow_runs(database)
    trials = [run for run in runs if "trial_key" in run.data.tags]
    assert "RUNNING" not in {run.info.status for run in runs}
    assert len({run.data.tags["trial_key"] for run in trials}) == len(trials)
    history = {
        run.data.tags["trial_key"]: client.get_metric_history(run.info.run_id, "curve/root_l2") for run in trials
    }
    return {key: sorted((point.step, point.value) for point in points) for key, points in history.items()}


@pytest.mark.slow
def test_a_gradient_study_gets_its_share_streams_its_curves_and_stops_weak_trials(monkeypatch, tmp_path):
    for name in thread_settings(1):
        monkeypatch.setenv(name, "2")
    done = run_on_part_of_a_gpu(monkeypatch, spy(tmp_path))
    assert done.returncode == 0, done.stderr
    assert set(Path("given").read_text().splitlines()) == {"cuda 1"}
    assert 0.5 < float(Path("share").read_text()) <= 0.6
    assert Path("streamed").exists()

    trials = pd.read_csv("runs/tiny/trials.csv").set_index("key")
    assert (len(trials), set(trials.device), set(trials.status)) == (10, {"cuda"}, {"complete", "stopped"})
    stopped = trials.index[trials.status == "stopped"]
    assert f"10/10 trials done ({len(stopped)} stopped early)" in done.stderr
    assert json.loads(Path("runs/tiny/summary.json").read_text())["trials"]["stopped"] == len(stopped)

    storage = optuna.storages.JournalStorage(JournalFileBackend("runs/tiny/journal.log"))
    for trial in optuna.load_study(study_name="n=200", storage=storage).trials:
        key = trial.user_attrs["key"]
        assert (trial.state.name == "PRUNED", trial.last_step < 54) == (key in stopped,) * 2
        assert trial.params["learning_rate"] == trials.learning_rate[key]
    for run in mlflow_runs("runs/mlflow.db")[1]:
        if key := run.data.tags.get("trial_key"):
            assert float(run.data.params["learning_rate"]) == trials.learning_rate[key]
            assert (run.data.tags["status"], run.data.tags["device"]) == (trials.status[key], "cuda")

    results = StudyFolder(Path("runs/tiny")).read_results()
    recorded = {result.key: [(point.step, point.score) for point in result.curve] for result in results}
    monkeypatch.setattr("pipeline.cluster._local._n_gpus", lambda resources: 0)  # as on a laptop, after a fetch
    assert (
        hardmax("run", "runs/tiny/config.yaml", "--tracking-uri", "sqlite:///rebuilt.db", on_ray=True).returncode == 0
    )
    assert curves_in(tmp_path / "runs/mlflow.db") == curves_in(tmp_path / "rebuilt.db") == recorded


def test_a_gpu_that_torch_cannot_use_is_refused(monkeypatch):
    monkeypatch.setattr("torch.cuda.synchronize", Mock(side_effect=RuntimeError("no driver\nand advice")))
    with pytest.raises(InputError, match=r"resources\.gpus: .* PyTorch .* cannot use \(no driver\); install"):
        claim_device(1)
    assert claim_device(0) == "cpu"


def test_a_trial_fits_on_one_node_or_not_at_all():
    nodes = [NodeResources(cpus=0, gpus=0), NodeResources(cpus=16, gpus=0), NodeResources(cpus=3, gpus=2)]
    assert [slots_on(nodes, Resources(cpus=cpus, gpus=gpus)) for cpus, gpus in [(2, 0), (1, 0.25), (1, 1)]] == [9, 3, 2]
    with pytest.raises(InputError, match="a trial asks for 17, but the most is 16; lower it to 16"):
        refuse_unmet(Resources(cpus=17), nodes, "the most is")
    with pytest.raises(InputError, match="no node has both"):
        refuse_unmet(Resources(cpus=4, gpus=1), nodes, "")


@pytest.mark.parametrize(
    ("cpus", "most", "waits", "capacity"),
    [
        (20, None, False, (20, 20)),
        (20, 3, False, (3, 3)),
        (0, None, False, (0, 1)),
        (0, None, True, (0, 8)),
        (20, None, True, (20, 40)),
        (20, 50, True, (20, 50)),
    ],
)
def test_trials_wait_in_line_only_for_an_autoscaler(monkeypatch, cpus, most, waits, capacity):
    monkeypatch.setattr("pipeline.cluster._cluster.live_nodes", lambda: [NodeResources(cpus, 0)])
    found = Cluster("auto", most, waits)._capacity(Resources())
    assert (found.slots, found.wanted) == capacity


def test_a_wide_fit_is_offered_only_what_one_node_surely_has_free():
    capacity = Capacity({"a": 8, "b": 4}, wanted=12)
    assert capacity.vacancy([]) == (12, 12, 8, 8)
    assert capacity.vacancy([("a", 2), ("b", 1)]) == (12, 9, 6, 8)
    assert capacity.vacancy([("a", 2), (None, 4)]) == (12, 6, 4, 8)
    assert capacity.vacancy([("b", 4), (None, 1), (None, 1)]) == (12, 6, 6, 8)


@pytest.mark.parametrize(
    ("cpus", "gpus", "slots"), [(1, 0, 64), (0.4, 0, 160), (1, 0.4, 6), (1, 0.05, 60), (1, 2, 1), (32, 0.1, 2)]
)
def test_slots_on_64_cores_and_three_cards(monkeypatch, cpus, gpus, slots):
    monkeypatch.setattr("pipeline.cluster._local._n_cpus", lambda: 64)
    monkeypatch.setattr("pipeline.cluster._local._n_gpus", lambda resources: 3)
    assert count_slots(Resources(cpus=cpus, gpus=gpus)) == slots


@pytest.mark.parametrize(("cpus", "threads"), [(0.25, "1"), (1.0, "1"), (4.0, "4")])
def test_a_fraction_of_a_core_is_one_thread(cpus, threads):
    assert set(thread_settings(cpus).values()) == {threads}
