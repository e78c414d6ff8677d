"""Whatever dies, a trial runs at least once and is recorded exactly once."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import psutil
import pytest
from servers import PIPES, descendants, is_alive, ray_cluster, started, wait_until
from support import HARDMAX, ROOT, SPLINES, Gate, assert_recorded_once, hardmax, play, write_config, write_table

from pipeline.cluster import Cluster
from pipeline.cluster._guards import RAY_SERIES
from pipeline.core import Sizes
from pipeline.learners import Spline
from pipeline.study import Batch, Resources, Work, load_config, prepare
from pipeline.trial import TrialRunner, TrialSpec

pytestmark = pytest.mark.slow

OUT = Path("runs/tiny")


@pytest.fixture(scope="module")
def shared_cluster():
    with ray_cluster(head_cpus=0) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """With one node that runs one trial."""
    shared_cluster.node = shared_cluster.add_node()
    yield shared_cluster
    shared_cluster.kill_node(shared_cluster.node)


def undisturbed(config):
    """The scores of the same study, run by one worker to which nothing happens."""
    study, runner = prepare(load_config(str(config)))
    return {result.key: result.root_l2 for result in play(study, [], lambda spec: runner.run(spec).result)}


@pytest.mark.parametrize("hard_hit", [["search"], ["profile", "refit", "theorem", "baseline"]])
def test_the_driver_is_killed_in_every_phase_and_the_worker_and_the_node_too(hard_hit, cluster, tmp_path, monkeypatch):
    gate = Gate()
    config = write_config(
        **SPLINES, task=gate.task, sizes=[500], search={"trials": 6}, profile=True, baselines="constant"
    )
    command = ["run", config, "--address", cluster.address, "--workers", 1]
    for phase, after in {"search": 4, "profile": 1, "refit": 1, "theorem": 1, "baseline": 1}.items():
        gate.hold(phase, after)
        with started(*HARDMAX, *command) as driver:
            first = last = gate.next_held()
            # A long fit does not hold back the results before it in its batch.
            wait_until(lambda: len(pd.read_csv(OUT / "trials.csv")) == len({one["key"] for one in gate.begun()}) - 1)
            if phase in hard_hit:
                os.kill(first["pid"], signal.SIGKILL)
                second = gate.next_held()
                cluster.kill_node(cluster.node)
                cluster.node = cluster.add_node()
                last = gate.next_held()
                assert first["key"] == second["key"] == last["key"]
                assert first["node"] == second["node"] != last["node"]
            driver.kill()
        wait_until(lambda last=last: not psutil.pid_exists(last["pid"]))
        # As if the driver had died while it wrote.
        with (OUT / "journal.log").open("a") as journal, (OUT / "trials.csv").open("a") as table:
            journal.write('{"op_code": 4, "worker_id": "')
            table.write(first["key"])

    gate.hold("nothing", 0)
    monkeypatch.setenv("RAY_TMPDIR", str(cluster.folder))  # as on the head
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:8265")
    done = hardmax("run", config, "--address", "auto", "--workers", 1)
    assert done.returncode == 0, done.stderr
    trials = assert_recorded_once(OUT, tmp_path / "runs/mlflow.db")
    expected = undisturbed(config)
    assert (list(trials.index), list(trials.root_l2)) == (list(expected), pytest.approx(list(expected.values())))
    assert len(gate.begun()) == len(trials) + 5 + 2 * len(hard_hit)


def test_a_full_disk_leaves_the_finished_trials_readable(cluster, tmp_path):
    small = ["unshare", "--mount", "--map-root-user", "sh", "-c"]
    script = 'mount -t tmpfs -o size=96k none disk || exit; "$@"; code=$?; cp -r disk/tiny runs/; exit $code'
    for folder in ("disk", "runs"):
        Path(folder).mkdir()
    if not shutil.which("unshare") or subprocess.run([*small, "mount -t tmpfs none disk"], **PIPES).returncode:
        pytest.skip("needs the right to make a mount namespace")
    config = write_config(**SPLINES, task={"kind": "smooth"}, sizes=[100], seeds=20)
    command = ["run", config, "--address", cluster.address]
    full = subprocess.run([*small, script, "sh", *HARDMAX, *command, "--out", "disk/tiny"], text=True, **PIPES)
    assert (full.returncode, "Traceback" in full.stderr) == (1, False), full.stderr
    assert "No space left on device. Finished trials are kept" in full.stderr
    kept = pd.read_csv(OUT / "trials.csv")
    assert 4 <= len(kept) < 44
    assert kept.version.notna().all()
    assert hardmax(*command).returncode == 0
    trials = assert_recorded_once(OUT, tmp_path / "runs/mlflow.db")
    assert (len(trials), list(trials.finished_at[: len(kept)])) == (44, list(kept.finished_at))


def run_with(learner, cluster, monkeypatch, **changes):
    """The learner's class has to be defined within a test, so that it travels to the workers by value."""

    def prepare_with_it(config, copy):
        study, runner = prepare(config)
        return study, replace(runner, learner=learner)

    monkeypatch.setattr("pipeline.driver._running.prepare", prepare_with_it)
    return hardmax("run", write_config(**changes), "--address", cluster.address)


def run_by(runner_class, cluster, monkeypatch, **changes):
    """A study of splines at one size, without the theorem's setting."""

    def prepare_with_it(config, copy):
        study, runner = prepare(config)
        return study, runner_class(**vars(runner))

    monkeypatch.setattr("pipeline.driver._running.prepare", prepare_with_it)
    config = write_config(**SPLINES | changes, sizes=[100], theorem=False)
    done = hardmax("run", config, "--address", cluster.address)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("__reduce__", "no worker starts .*No module named 'missing'.; install"),
        ("fit", "cannot run a trial .*No module named 'missing'.; install"),
        ("warm_up", r"cannot run a trial \(RuntimeError: Failed to find C compiler\); mend that machine"),
    ],
)
def test_a_broken_node_ends_the_study_and_costs_no_trial(method, message, cluster, monkeypatch):
    def lack_a_compiler(*arguments):
        raise RuntimeError("Failed to find C compiler")

    faults = {"__reduce__": lambda _: (__import__, ("missing",)), "fit": lambda *_: __import__("missing")}
    sound = {"warm_up": lambda *_: None, "with_setting": lambda self, setting: self, "shares_weights": lambda *_: False}
    Broken = type("Broken", (), sound | {method: (faults | {"warm_up": lack_a_compiler})[method]})
    monkeypatch.setattr("pipeline.cluster._tune._RETRIES", 0)
    done = run_with(Broken(), cluster, monkeypatch)
    assert (done.returncode, len(pd.read_csv(OUT / "trials.csv"))) == (2, 0)
    assert re.search(message, done.stderr)
    assert "Traceback" in (OUT / "logs/study.log").read_text()


def test_a_worker_that_dies_or_loses_its_gpu_is_replaced(cluster, monkeypatch, tmp_path):
    class Faulty:
        def warm_up(self, device):
            """It has no kernels."""

        def with_setting(self, setting):
            return self

        def shares_weights(self, sizes, seq_len):
            return False

        def fit(self, data, sizes, seed, *others):
            import pipeline.trial._runner as runner

            h, marker = sizes.n_heads, tmp_path / f"met-{sizes.n_heads}"
            assert runner.device_works("cpu"), "this worker should have been replaced"
            if h in (2, 4) or not marker.exists():
                marker.touch()
                if h < 4:
                    os._exit(1)
                runner.device_works = lambda device: False
                raise RuntimeError("CUDA error: device-side assert triggered")
            return Spline(inputs=((0, 0),)).fit(data, sizes, seed)

    monkeypatch.setattr("pipeline.cluster._tune._RETRIES", 1)
    changes = {"space": SPLINES["space"] | {"h": [2, 3, 4, 5]}, "search": {"sampler": "grid"}, "theorem": False}
    done = run_with(Faulty(), cluster, monkeypatch, sizes=[100], **changes)
    assert done.returncode == 0, done.stderr
    trials = assert_recorded_once(OUT, tmp_path / "runs/mlflow.db")
    search = trials[trials.phase == "search"].reset_index().set_index("h")
    assert search.status.to_dict() == {2: "failed", 3: "complete", 4: "failed", 5: "complete"}
    assert "its worker died 2 times" in search.note[2]
    assert search.note[4] == "it left its GPU unusable 2 times: RuntimeError: CUDA error: device-side assert triggered"
    assert "device-side assert" in (OUT / f"logs/{search.key[4]}.log").read_text()


def test_a_worker_that_dies_within_a_batch_costs_the_other_fits_nothing(cluster, monkeypatch, tmp_path):
    class Dying(TrialRunner):  # defined here, so that it travels to the workers by value
        def run(self, spec, on_curve):
            marker = tmp_path / f"met-{spec.seed}"
            if spec.seed == 2 or (spec.seed == 4 and not marker.exists()):
                marker.touch()
                os._exit(1)
            return super().run(spec)

    monkeypatch.setattr("pipeline.cluster._tune._RETRIES", 1)
    run_by(Dying, cluster, monkeypatch, task={"kind": "smooth"}, search={"trials": 1}, seeds=6)
    trials = assert_recorded_once(OUT, tmp_path / "runs/mlflow.db")
    refits = trials[trials.phase == "refit"].sort_values("seed")
    assert list(refits.status) == ["complete", "complete", "failed", "complete", "complete", "complete"]
    assert re.search(r"seed2, \S+seed3.* lost its worker", (OUT / "logs/study.log").read_text())
    assert refits.root_l2.dropna().to_dict().items() <= undisturbed("study.yaml").items()


def test_the_longest_fit_is_given_the_idle_cpus(cluster, monkeypatch):
    class Counting(TrialRunner):
        def run(self, spec, on_curve):
            import numba
            import ray

            given = ray.get_runtime_context().get_assigned_resources()
            finished = super().run(spec)
            note = f"{numba.get_num_threads()} threads on {max(given[name] for name in given if 'CPU' in name):g} CPUs"
            return finished._replace(result=finished.result.model_copy(update={"note": note}))

    monkeypatch.setattr("pipeline.learners.Spline.parallel_share", lambda *_: 0.9)
    monkeypatch.setattr("pipeline.search._widths._LEAST_SECONDS", 0)
    cluster.kill_node(cluster.node)
    cluster.node = cluster.add_node(cpus=2)
    run_by(Counting, cluster, monkeypatch, task={"kind": "smooth"}, search={"trials": 2}, seeds=1)
    trials = pd.read_csv(OUT / "trials.csv")
    assert list(trials.threads) in ([1, 1, 2], [1, 2, 2])  # the second search trial may be left to run alone
    assert list(trials.note) == [f"{count} threads on {count} CPUs" for count in trials.threads]


def test_a_wide_fit_whose_node_has_left_runs_on_fewer_cpus(cluster, monkeypatch, capsys):
    def on_beat(slots):
        assert time.monotonic() < deadline, "it still waits for a large node"

    monkeypatch.setattr("pipeline.cluster._tune._WAIT_FOR_CPUS", 0.5)
    spec, finished, deadline = TrialSpec("refit", 100, Sizes(4, 1, 1, 64, 1), seed=0), [], time.monotonic() + 120
    batches = iter([Batch((spec,), slots=4)])
    runner = prepare(load_config(str(write_config(**SPLINES, task={"kind": "smooth"}))))[1]
    work = Work(lambda vacancy: next(batches, None), finished.extend, print, on_beat)
    Cluster(cluster.address).run(work, runner, Resources())
    assert [(one.result.key, one.result.status, one.result.threads) for one in finished] == [(spec.key, "complete", 1)]
    assert "Trial" not in capsys.readouterr().out  # which --json needs for itself


@pytest.mark.parametrize(
    ("version", "message"),
    [("2.50.1", "has Ray 2.50.1, but this hardmax works only with Ray 2."), ("{}.99", "head has Ray 2.")],
)
def test_another_version_of_ray_is_refused(version, message, shared_cluster, monkeypatch):
    monkeypatch.setattr("ray.__version__", version.format(RAY_SERIES))
    done = hardmax("run", write_config(), "--address", shared_cluster.address)
    assert (done.returncode, done.stderr.count("\n"), message in done.stderr) == (2, 1, True), done.stderr
    assert "pip install 'ray[tune,default]==" in done.stderr
    assert not OUT.exists()


def test_a_users_learner_travels_to_the_workers_and_their_output_comes_back(cluster):
    source = (ROOT / "examples/hinges.py").read_text()
    Path("own.py").write_text(source.replace("        _, seq_len", "        print('seed', seed)\n        _, seq_len"))
    learner = {"kind": "python", "path": "own.py", "class": "RandomHinges"}
    config = write_config(learner=learner, sizes=[100], search={"trials": 2}, theorem=False, seeds=1)
    done = hardmax("run", config, "--address", cluster.address, "--json", "--verbose")
    assert done.stdout.startswith("{"), done.stdout + done.stderr
    assert json.loads(done.stdout)["trials"] == {"complete": 3, "failed": 0, "stopped": 0}
    assert len(re.findall(r"^seed \d+", done.stderr, re.MULTILINE)) == 3
    assert len([path for path in (OUT / "logs").iterdir() if path.read_text().startswith("seed ")]) == 3


def test_the_workers_of_a_node_share_one_copy_of_the_table(cluster, monkeypatch, tmp_path):
    class Locating(TrialRunner):  # defined here, so that it travels to the workers by value
        def run(self, spec, on_curve):
            address = self.source._samples.cells.ctypes.data
            for line in Path("/proc/self/maps").read_text().splitlines():
                span, _, offset, _, inode, *name = line.split()
                low, high = (int(end, 16) for end in span.split("-"))
                if low <= address < high:
                    (tmp_path / f"worker-{os.getpid()}").write_text(f"{name} {inode} {address - low + int(offset, 16)}")
            while len(list(tmp_path.glob("worker-*"))) < 2:
                time.sleep(0.1)
            return super().run(spec)

    learner, task = {"kind": "spline", "inputs": [[0, 0]]}, {"kind": "file", "path": str(write_table("a.csv"))}
    run_by(Locating, cluster, monkeypatch, learner=learner, task=task, resources={"cpus": 0.5})
    first, second = (path.read_text() for path in tmp_path.glob("worker-*"))
    assert (first, "plasma" in first) == (second, True)


def is_of_ray(process):
    return re.search(r"^ray::|/ray/|_reaper\.py", " ".join(process.cmdline()))


def test_a_local_study_is_stopped_killed_resumed_and_extended(tmp_path):
    gate = Gate()
    config = write_config(**SPLINES, task=gate.task, sizes=[200], search={"trials": 7})
    with started(*HARDMAX, "run", config, **PIPES) as run:  # while Ray starts
        wait_until(lambda: len(descendants(run)) >= 6)
        run.terminate()
        assert run.wait(30) == 130
        wait_until(lambda: not descendants(run), 10)

    stops = [lambda run: os.killpg(run.pid, signal.SIGINT), psutil.Popen.terminate, psutil.Popen.kill]
    for after, stop in zip((2, 4, 6), stops, strict=True):
        gate.hold("search", after)
        with started(*HARDMAX, "run", config, "--workers", 1, **PIPES) as run:
            worker = gate.next_held()["pid"]  # which would never end by itself
            second = hardmax("run", config)
            assert (second.returncode, "a study is running in runs/tiny" in second.stderr) == (2, True)
            of_ray = [one for one in descendants(run) if one.pid != run.pid and is_of_ray(one)]
            assert {"gcs_server", "raylet", "ray::DashboardAgent"} < {process.name() for process in of_ray}
            assert worker in [process.pid for process in of_ray]
            folder = Path(psutil.Process(worker).environ()["HARDMAX_RAY_FOLDER"])
            stop(run)
            if stop != psutil.Popen.kill:
                assert run.wait(30) == 130
                wait_until(lambda: not descendants(run), 10)
                assert run.stderr.read().endswith("hardmax run study.yaml --workers 1\n")
            wait_until(lambda of_ray=of_ray: not any(map(is_alive, of_ray)), 5)
            assert not folder.exists()
        assert len(kept := pd.read_csv(OUT / "trials.csv")) == after

    gate.hold("nothing", 0)
    done = hardmax("run", config, "--set", "search.trials=8", "--set", "seeds=3", "--set", "sizes=[200, 400]")
    assert done.returncode == 0, done.stderr
    trials = assert_recorded_once(OUT, tmp_path / "runs/mlflow.db")
    assert list(trials.finished_at[:6]) == list(kept.finished_at)
    assert trials.phase.value_counts().to_dict() == {"search": 16, "refit": 6, "theorem": 6}

    Path("gate.py").write_text(Path("gate.py").read_text().replace("0.4 *", "0.3 *"))
    changed, before = hardmax("run", config), json.loads((OUT / "study.json").read_text())["identity"]["data_checksum"]
    assert (changed.returncode, f"data_checksum was {before} and is now" in changed.stderr) == (2, True)
