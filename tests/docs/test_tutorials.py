"""The tutorials quote examples/, and those run, at a small size."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from servers import PIPES, descendants, free_port, started, wait_until
from support import ROOT, SPLINES, assert_recorded_once, hardmax

pytest_plugins = ["stores"]

SETTING_UP = ("source ", "cd ", "export ", "./start.sh")


@pytest.mark.parametrize(("page", "example"), [("theorem", "theorem"), ("model", "ship"), ("cluster", "cluster")])
def test_a_tutorial_has_the_code_and_all_the_steps_of_its_example(page, example):
    text, folder = (ROOT / f"docs/tutorial-{page}.md").read_text("utf-8"), ROOT / "examples" / example
    shown = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    assert [line for line in shown if line and not line.startswith(SETTING_UP)] == steps(folder)
    sources = [path.read_text("utf-8") for path in folder.iterdir() if path.suffix in (".py", ".yaml")]
    for block in re.findall(r"```(?:python|yaml)\n(.*?)```", text, re.DOTALL):
        assert any(block in source for source in sources), block


def steps(folder):
    return [line for line in (folder / "run.sh").read_text().partition('"$0")"\n')[2].splitlines() if line]


def copy(example, **changes):
    """Into the current folder, with these changes to its config, and without what a reader's own run has left."""
    for path in (ROOT / "examples" / example).iterdir():
        if path.suffix in (".py", ".sh", ".yaml") and path.name != "model.py":
            shutil.copy(path, ".")
    if changes:
        Path("study.yaml").write_text(json.dumps(YAML(typ="safe").load(Path("study.yaml")) | changes))


def outputs_of_the_steps():
    """hardmax runs in this process, as another would spend most of its time on imports."""
    for program, *arguments in map(shlex.split, steps(Path())):
        is_ours = program == "hardmax"
        done = hardmax(*arguments) if is_ours else subprocess.run([sys.executable, *arguments], text=True, **PIPES)
        assert done.returncode == 0, done.stderr
        yield done.stdout


@pytest.mark.slow
def test_the_theorem_is_tested_on_a_function_of_ones_own(store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    copy("theorem", sizes=[200, 800], search={"trials": 2}, seeds=3, rival_seeds=1)
    _, result, planned = outputs_of_the_steps()
    assert re.search(r"root L2 error +-0\.\d+ .* -0\.333\n", result)
    assert "The noise is from the pilot" in planned
    assert Path("runs/theorem/figures/root-l2.png").is_file()


@pytest.mark.slow
def test_a_table_and_a_set_of_series_become_models():
    copy("ship")
    _, table, _, predicted, _, exported, series, formula = outputs_of_the_steps()
    for scores in (table, series):
        assert float(re.search(r"encoder +([\d.]+)%", scores)[1]) < 10
    assert exported.strip() == str([line.partition(",")[0] for line in predicted.splitlines()[1:]])
    assert "is the smallest pressure[t] over t" in formula
    assert Path("model.png").is_file()


@pytest.mark.slow
def test_a_study_goes_to_the_practice_cluster_and_comes_home():
    copy("cluster", **SPLINES, sizes=[200], search={"trials": 2}, seeds=2, theorem=False, tracking={"runs": "trial"})
    jobs, mlflow = free_port(), free_port()
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "JOBS_PORT": str(jobs),
        "MLFLOW_PORT": str(mlflow),
        "RAY_ADDRESS": f"http://127.0.0.1:{jobs}",
    }
    with started("./start.sh", env=environment, stdout=subprocess.PIPE) as cluster:
        assert cluster.stdout.readline().startswith("Ready")
        done = subprocess.run(["./run.sh"], env=environment, text=True, **PIPES)
        assert done.returncode == 0, done.stderr
        assert done.stdout.splitlines()[1].startswith(f"http://127.0.0.1:{mlflow}/#/experiments/1/runs?")
        trials = assert_recorded_once("runs/crossing", f"http://127.0.0.1:{mlflow}")
        assert (trials.phase == "refit").sum() == 2
        cluster.send_signal(signal.SIGTERM)
        cluster.wait()
        wait_until(lambda: not descendants(cluster), seconds=60)
