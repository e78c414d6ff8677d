"""Jobs on a Ray cluster with a token, logged to an MLflow server on PostgreSQL."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from servers import PIPES, free_port, mlflow_server, postgres, ray_cluster, wait_until
from support import HARDMAX, SPLINES, Gate, assert_recorded_once, hardmax, write_config, write_table

from pipeline.study import StudyFolder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A head with one CPU. Its MLFLOW_TRACKING_URI is a server, under another name than browsers know it by."""
    with postgres() as database, mlflow_server(database, tmp_path_factory.mktemp("mlflow")) as (server, is_up):
        names = {"MLFLOW_TRACKING_URI": server, "HARDMAX_MLFLOW_URL": server.replace("127.0.0.1", "localhost")}
        with ray_cluster(head_cpus=1, dashboard=True, **names) as cluster:
            wait_until(is_up)
            cluster.database, cluster.server = database, server
            yield cluster


@pytest.fixture
def on_cluster(cluster, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", f"http://127.0.0.1:{free_port()}")  # --address must overrule it
    return lambda *arguments: hardmax(*arguments, "--address", cluster.url)


def test_a_study_is_submitted_stopped_resumed_and_fetched(cluster, on_cluster):
    gate = Gate()
    gate.hold("search", 3)
    config = write_config(**SPLINES, task=gate.task, sizes=[200, 400], search={"trials": 5}, resources={"cpus": 0.6})
    submitted = on_cluster("submit", config)
    assert submitted.returncode == 0, submitted.stderr
    job, link = submitted.stdout.split()
    assert link.startswith(f"http://localhost:{urlsplit(cluster.server).port}/#/experiments/1/runs?")

    assert gate.next_held()["node"] == cluster.head
    late = cluster.add_node()
    assert gate.next_held()["node"] == late
    assert re.search(rf"{job} +tiny +running .*\n\d+/\d+ trials done", on_cluster("job", "status", job).stdout)
    assert "To resume: " in (stopped := on_cluster("job", "stop", job)).stderr
    assert f"hardmax submit {config} --address" in stopped.stderr
    assert "the job is stopped" in on_cluster("job", "fetch", job).stderr
    early = StudyFolder(Path("runs/tiny")).read_results()
    assert len(early) == 3

    gate.hold("refit", 0)  # until both nodes have begun one
    job = on_cluster("submit", config).stdout.split()[0]
    Path("gate.py").unlink()
    assert {gate.next_held()["node"], gate.next_held()["node"]} == {cluster.head, late}
    gate.hold("nothing", 0)
    followed = on_cluster("job", "logs", job, "--follow")
    assert (followed.returncode, "has 3 finished trials, which are kept" in followed.stdout) == (0, True)
    assert followed.stdout == on_cluster("job", "logs", job).stdout
    assert [one["state"] for one in json.loads(on_cluster("job", "status", "--json").stdout)] == [
        "stopped",
        "succeeded",
    ]

    assert on_cluster("job", "fetch", job).returncode == 0
    trials = assert_recorded_once("runs/tiny", cluster.server)
    assert (len(trials), set(trials.node)) == (18, {cluster.head, late})
    assert list(trials.index[:3]) == [result.key for result in early]
    for name in ("trials.csv", "journal.log", "summary.json", "report.html"):
        assert Path("runs/tiny", name).read_text() == (cluster.folder / "hardmax/runs/tiny" / name).read_text()
    assert StudyFolder(Path("runs/tiny")).read_study().config.task.path == Path("gate.py").absolute()
    for trial in gate.begun():
        assert Path(trial["code"]).is_relative_to(cluster.folder)
        assert ("working_dir" in trial["sent"], trial["given"]) == (False, {"CPU": 0.6})


def test_a_table_travels_and_no_password_is_left_anywhere(cluster, on_cluster, tmp_path):
    name = "it's $HOME; a table"
    task = {"kind": "file", "path": str(write_table(f"{name}.csv")), "test": str(write_table("new.csv", 90, seed=1))}
    space = SPLINES["space"] | {"h": [3, 4]}
    learner = {"kind": "spline", "inputs": [[0, 0]]}
    config = write_config(name=name, task=task, sizes=[200], learner=learner, space=space, theorem=False)
    done = on_cluster("submit", config, "--follow", "--out", name, "--tracking-uri", cluster.database)
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    fetched = on_cluster("job", "fetch", done.stdout.strip(), "--out", "home", "--json")
    assert json.loads(fetched.stdout)["sizes"][0]["best"]["misclassification_risk"] < 0.2
    assert json.loads(fetched.stdout)["task"].endswith("tested on the 90 of new.csv")
    assert_recorded_once("home", cluster.server)

    dump = ["pg_dump", "--data-only", cluster.database.replace("+psycopg2", "")]
    texts = [done.stdout.encode(), done.stderr.encode(), subprocess.check_output(dump)]
    for folder in (tmp_path / "home", cluster.folder / "ray/session_latest", cluster.folder / "hardmax"):
        assert any(folder.iterdir())
        texts += [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    for secret in (urlsplit(cluster.database).password, os.environ["RAY_AUTH_TOKEN"]):
        assert not any(secret.encode() in text for text in texts)


def test_a_gpu_that_no_node_has_is_refused_or_waited_for(cluster, on_cluster):
    submit = ["submit", write_config(name="card", resources={"gpus": 0.5})]
    refused = on_cluster(*submit)
    assert refused.returncode == 2
    assert refused.stderr.startswith("error: resources.gpus: a trial asks for 0.5, but no node has more than 0")
    assert "has written no study" in on_cluster("job", "fetch", refused.stdout.strip()).stderr

    job = on_cluster(*submit, "--wait-for-nodes").stdout.split()[0]
    wait_until(lambda: "waiting for a node" in on_cluster("job", "status", job).stdout, seconds=60)
    cluster.add_node(gpus=1)
    # The card is a logical one, so the trial that gets it finds that it is of no use.
    if subprocess.run([sys.executable, "-c", "import torch; exit(torch.cuda.is_available())"]).returncode == 0:
        followed = on_cluster("job", "logs", job, "--follow")
        assert (followed.returncode, "a trial was given a GPU that PyTorch" in followed.stdout) == (2, True)
        assert StudyFolder(cluster.folder / "hardmax/runs/card").read_results() == []


def test_no_job_is_sent_to_a_head_with_another_version_of_ray(on_cluster, monkeypatch):
    before = on_cluster("job", "status", "--json").stdout
    with monkeypatch.context() as patch:
        patch.setattr("pipeline.cluster._guards.RAY_SERIES", "9.1")
        patch.setattr("ray.__version__", "9.1.0")
        done = on_cluster("submit", "quick")
    assert done.returncode == 2
    assert re.fullmatch(r"error: the cluster's head has Ray 2\.\S+, but .* only with Ray 9\.1; .*\n", done.stderr)
    assert len(json.loads(on_cluster("job", "status", "--json").stdout)) == len(json.loads(before))


def test_a_wrong_token_address_or_job_gets_one_line(cluster, on_cluster):
    command = [*HARDMAX, "job", "status", "--address", cluster.url]
    stranger = subprocess.run(command, env=os.environ | {"RAY_AUTH_TOKEN": "another"}, text=True, **PIPES)
    closed = f"127.0.0.1:{free_port()}"
    for done, message in (
        (stranger, "the cluster did not accept this machine's token"),
        (hardmax("job", "status", "--address", f"http://me:s3cret@{closed}"), f"at http://me:***@{closed}"),
        (hardmax("submit", "quick", "--address", closed), "give the URL of the head's dashboard"),
        (hardmax("run", "--address", closed), "nothing answers"),
        (hardmax("run", "--address", cluster.url), "use hardmax submit"),
        (hardmax("run", "--wait-for-nodes", on_ray=True), "give --address too"),
        (on_cluster("submit", "quick", "--set", "sede=1"), "did you mean seed"),
        (on_cluster("job", "stop", "nothing"), "the cluster knows no job nothing"),
    ):
        assert (done.returncode, done.stderr.count("\n"), message in done.stderr) == (2, 1, True), done.stderr
        assert "s3cret" not in done.stderr
    assert not Path("runs").exists()
