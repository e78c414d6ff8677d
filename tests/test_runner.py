"""A user's table from `run_study` to a served model, on real Ray, Optuna and MLflow."""

import json
import logging
import os
import re
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from importlib.metadata import packages_distributions, requires
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from servers import free_port, started, wait_until
from support import SPLINES, TINY, hardmax, shops

from pipeline import InputError, StudyError, run_study
from pipeline.cluster._local import local_cluster
from pipeline.study import Resources

pytestmark = pytest.mark.slow

CONFIG = TINY | {"task": {"kind": "file", "path": "shops.csv"}, "sizes": [200], "theorem": False, "seeds": 1}
CONFIG |= {"search": {"trials": 2}, "baselines": ["logistic"]}

SCRIPT = f"""
import threading, time
from pipeline import run_study
from pipeline.cluster._local import local_cluster
from pipeline.study import Resources

def litter(references):
    while references:
        cycle = [references.pop()]
        cycle += [cycle, *([] for _ in range(2000))]
        time.sleep(0.001)

with local_cluster(Resources()):
    import ray

    mine = ray.put("still here")
    print(len(run_study({CONFIG}).trials), ray.get(mine))
    threading.Thread(target=litter, args=[[ray.put(0) for _ in range(1000)]], daemon=True).start()
print("Ray has ended")
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder in which a script with a Ray of its own has run a study, and what the script printed."""
    folder = tmp_path_factory.mktemp("script")
    X, y = shops(300)
    X.assign(kind=y).to_csv(folder / "shops.csv", index=False)
    notebook = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm-color"}
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=folder, env=notebook, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder, done


@pytest.fixture
def winner(finished, monkeypatch):
    """Its URI, some new rows, and what `hardmax predict` says of them."""
    folder, done = finished
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/runs/mlflow.db")
    (uri,) = set(re.findall(r"models:/\S+", done.stderr))
    (X := shops(30, seed=1)[0]).to_csv("new.csv", index=False)
    said = pd.read_csv(StringIO(hardmax("predict", folder / "runs/tiny", "new.csv").stdout))
    assert X.depth.isna().any()
    assert said.prediction.nunique() == 3
    return uri, X, said.assign(prediction=said.prediction.str.lstrip("'"))


def test_a_study_runs_beside_the_callers_ray(finished):
    assert finished[1].stdout.startswith("9 still here\n")
    assert not re.search("Warning|\x1b", finished[1].stderr)


def test_a_study_runs_on_the_callers_ray():
    with local_cluster(Resources()):
        import ray

        results = run_study(TINY | SPLINES | {"sizes": [60]}, address=ray.get_runtime_context().gcs_address)
    assert results.trials.node.count() == len(results.trials) == 8


def test_ray_ends_while_another_thread_collects_its_objects(finished):
    assert finished[1].stdout.endswith("Ray has ended\n")


def test_the_results_are_the_folders(finished, monkeypatch):
    monkeypatch.chdir(finished[0])
    results = run_study(CONFIG, {"search.trials": np.int64(2)})
    assert results.folder == finished[0] / "runs/tiny"
    by_phase = results.trials.set_index("phase").misclassification_risk
    errors = results.sizes.set_index("setting").misclassification_risk
    assert errors.to_dict() == {"best": by_phase["refit"], "open": by_phase["open"], "logistic": by_phase["baseline"]}
    assert results.slopes.quantity.tolist() == ["h", "L_n", "root_l2", "excess_risk"]


@pytest.mark.parametrize(("changes", "message"), [({"seds": 2}, "did you mean seed"), ({}, r"no file .*shops\.csv")])
def test_bad_input_is_a_value_error(changes, message):
    with pytest.raises(ValueError, match=message):
        run_study(CONFIG, changes)


def test_errors_and_the_log_arrive_as_data(caplog, capsys):
    Path("own.py").write_text(
        "class Learner:\n def __init__(self, test): self.test = test\n def fit(self, *_): raise KeyError(self.test)"
    )
    learner = {"kind": "python", "path": "own.py", "options": {"test": "welch"}}
    config = TINY | {"learner": learner, "sizes": [60], "search": {"trials": 1}, "theorem": False}
    with pytest.raises(InputError, match="MLflow needs a database or a server; write sqlite:///"):
        run_study(config, tracking_uri=Path("mlruns"))
    caplog.set_level(logging.INFO, "pipeline")
    with pytest.raises(StudyError, match=r"no winner could be trained for n = 60 .*KeyError: 'welch'"):
        run_study(config, workers=1)
    assert "raise KeyError(self.test)" in caplog.text
    assert "To run them again: pass retry_failed=True" in capsys.readouterr().err


def test_the_logged_winner_needs_only_what_it_lists_and_loads_beside_a_users_pipeline(winner):
    uri, X, said = winner
    X.to_parquet("new.parquet")
    Path("pipeline.py").touch()
    program = f"""
import sys, mlflow, pandas, pipeline
sys.modules.update(dict.fromkeys({_unlisted(uri)}))
model = mlflow.pyfunc.load_model({uri!r})
model.predict(pandas.read_parquet("new.parquet")).to_parquet("said.parquet")
del sys.modules["pipeline"]
print(__import__("pipeline").__file__, model.metadata.signature.inputs.input_names())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.endswith(f"{Path.cwd()}/pipeline.py ['width', 'colour', 'depth']\n")
    pd.testing.assert_frame_equal(pd.read_parquet("said.parquet"), said, atol=1e-6)


def _unlisted(uri):
    """The modules of the dependencies that neither the model's requirements nor MLflow's bring."""
    from mlflow.pyfunc import get_model_dependencies

    def names(lines):
        return {re.match(r"[\w-]+", line)[0].lower() for line in lines if "extra ==" not in line}

    listed = names(Path(get_model_dependencies(uri)).read_text().splitlines())
    brought = names(line for name in {*listed, "mlflow-skinny"} for line in requires(name) or ())
    others = names(requires("hardmax")) - listed - brought
    assert "ray" in others
    return [module for module, owners in packages_distributions().items() if owners[0].lower() in others]


def test_mlflow_serves_the_winner(winner):
    (uri, X, said), port = winner, free_port()

    def ask():
        with suppress(ConnectionError):
            (connection := HTTPConnection("127.0.0.1", port)).request("POST", "/invocations", body, headers)
            return json.load(connection.getresponse())

    body, headers = f'{{"dataframe_records": {X.to_json(orient="records")}}}', {"Content-Type": "application/json"}
    command = ["mlflow", "models", "serve", "-m", uri, "--host", "127.0.0.1", "--port", port, "--env-manager", "local"]
    with started(*command, env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}):
        answer = wait_until(ask, 120)
    pd.testing.assert_frame_equal(pd.DataFrame(answer["predictions"]), said, atol=1e-6)
