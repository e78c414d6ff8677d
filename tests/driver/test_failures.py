"""Trials that raise, diverge or are too costly: what is said of them, and how they are run again."""

import json
from pathlib import Path

import pandas as pd
import pytest
from support import assert_recorded_once, hardmax, mlflow_runs, result_of, tiny, write_config, write_table

from pipeline.core import Setting, Sizes
from pipeline.search import worth_retrying
from pipeline.trial import TrialSpec

pytest_plugins = ["stores"]

OUT = Path("runs/tiny")
LEARNER = """
import os
import numpy as np

print("loading")

class Learner:
    def cost(self, n_samples, n_inputs, sizes):
        return sizes["h"], 0

    def fit(self, x, y, sizes, seed):
        print("fitting", sizes["h"])
        os.system("echo from a child process")
        faults = os.environ.get("FAULTS", "").split()
        if f"h={sizes['h']}" in faults or f"n={len(y)}" in faults:
            raise RuntimeError("this is\\nno <b>good</b>")
        if "stop" in faults:
            raise KeyboardInterrupt

        def model(x):
            return np.full(len(x), np.nan if f"nan={sizes['h']}" in faults else 0.5 + 1 / sizes["h"])

        model.nnz = 1
        return model
"""


@pytest.fixture
def run(store, monkeypatch):
    """A study whose best h is 9. 10**5 is over the limit."""
    Path("own.py").write_text(LEARNER)
    space = {"h": [2, 3, 9, 10**5], "I": 1, "N": 1, "L_n": 8, "d_ff": 1}
    keys = {"learner": {"kind": "python", "path": "own.py"}, "space": space, "search": {"sampler": "grid"}}
    config = write_config(**keys, theorem=False, sizes=[100], seeds=1)

    def run(faults, *flags):
        monkeypatch.setenv("FAULTS", faults)
        return hardmax("run", config, "--tracking-uri", store.uri, *flags)

    return run


def statuses(trials):
    return trials[trials.phase == "search"].set_index("h").status.to_dict()


def test_a_failure_leaves_its_traceback_and_the_last_lines_say_why(run, store):
    done = run("h=9 nan=2")
    trials = assert_recorded_once(OUT, store.uri)
    assert (done.returncode, statuses(trials)) == (0, {2: "failed", 3: "complete", 9: "failed", 10**5: "stopped"})
    count, *causes, on_editing, advice = done.stderr.splitlines()[-5:]
    assert "to edit own.py, that makes another study" in on_editing
    assert count == "2 of 5 trials failed:"
    assert (
        sorted("diverged" in cause or "own.py, line 16 (RuntimeError: this is no" in cause for cause in causes)
        == [True] * 2
    )
    assert advice.startswith(f"Their tracebacks are in {OUT / 'logs'}.")
    assert advice.endswith(" --retry-failed")

    (key,) = trials.index[trials.h == 9]
    log = (OUT / f"logs/{key}.log").read_text()
    assert log.startswith("fitting 9\nfrom a child process\nTraceback")
    assert 'raise RuntimeError("this is' in log
    assert log.rstrip() in (OUT / "logs/study.log").read_text()
    (logged,) = (run for run in mlflow_runs(store.uri)[1] if run.data.tags.get("trial_key") == key)
    note, _, traceback = logged.data.tags["mlflow.note.content"].partition("\n\n")
    assert (logged.info.status, "<b>" in note, "    Traceback" in traceback) == ("FAILED", False, True)
    assert all(line.startswith("    ") for line in traceback.splitlines() if line)


def test_failed_trials_run_again_only_when_asked_and_still_stand_once(run, store):
    run("h=9 h=2")
    before = pd.read_csv(OUT / "trials.csv")
    assert "2 of 5 trials failed" in run("").stderr
    assert run("stop", "--retry-failed").returncode == 130
    assert "2 of 5 trials failed" in run("").stderr
    pd.testing.assert_frame_equal(pd.read_csv(OUT / "trials.csv"), before)

    done = run("h=2", "--retry-failed")
    assert ("Running 2 failed trials again." in done.stderr, "1 of 6 trials failed" in done.stderr) == (True, True)
    assert "trials failed" not in run("", "--retry-failed").stderr
    trials = assert_recorded_once(OUT, store.uri, retried=3)
    assert statuses(trials) == {2: "complete", 3: "complete", 9: "complete", 10**5: "stopped"}
    assert json.loads((OUT / "summary.json").read_text())["sizes"][0]["best"]["h"] == 9
    assert {run.info.status for run in mlflow_runs(store.uri)[1]} == {"FINISHED", "KILLED"}
    assert not any("Traceback" in path.read_text() for path in (OUT / "logs").glob("search-*"))


def test_a_failure_that_the_config_has_no_place_for_is_not_retried(run):
    assert "1 of 5 trials failed" in run("h=2").stderr
    done = run("", "--set", "space.h=[3, 9]", "--retry-failed")
    assert ("Running" in done.stderr, "To run them again" in done.stderr) == (False, False)
    study = tiny(task={"kind": "file", "path": write_table("t.csv")}, sizes=[100], baselines=["constant"])[0]
    winner, other = (Setting(Sizes(h, 1, 1, 20, 8)) for h in (1, 2))
    wanted = [
        study.final_trial(winner),
        TrialSpec.of("refit", 100, winner, 1),
        TrialSpec.of_baseline("constant", 100, 0),
    ]
    stale = [study.final_trial(other), TrialSpec.of("refit", 100, other, 1), TrialSpec.of_baseline("logistic", 100, 0)]
    results = [result_of(TrialSpec.of("search", 100, winner), 0.1), *(result_of(spec, None) for spec in wanted + stale)]
    assert [result.spec for result in worth_retrying(study, results)] == wanted


def test_one_sample_size_without_a_winner_gives_exit_code_1(run):
    done = run("n=200", "--set", "sizes=[100, 200]")
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("error: no winner could be trained for n = 200 (")
    assert run("", "--set", "sizes=[100, 200]", "--retry-failed").returncode == 0


def test_what_a_user_prints_never_reaches_the_json(run, capfd, monkeypatch):
    monkeypatch.setattr("pipeline.study.InProcess.check", lambda *_: print("news from a library"))
    quiet, verbose = run("", "--json"), run("", "--json", "--verbose", "--set", "seeds=2")
    assert [json.loads(done.stdout)["name"] for done in (quiet, verbose)] == ["tiny"] * 2
    assert ("loading" in quiet.stderr, "fitting" in quiet.stderr, "fitting 9" in verbose.stderr) == (True, False, True)
    assert json.loads(hardmax("plan", "study.yaml", "--json").stdout)["name"] == "tiny"
    assert capfd.readouterr().out == ""


def test_a_report_says_what_was_skipped_without_running_the_users_code(run):
    summary = json.loads(run("", "--json").stdout)
    assert [one["reason_code"] for one in summary["sizes"][0]["skipped"]] == ["seconds"]
    Path("own.py").write_text("raise SystemExit")
    assert json.loads(hardmax("report", OUT, "--json").stdout) == summary


def test_resuming_says_what_changed_even_in_the_folders_own_config(run, store):
    assert "has changed" not in run("").stderr + run("").stderr
    changes = (
        "The config has changed: space.h was [2, 3, 9, 100000] and is now [3, 9]; search.trials was 4 and is now 2."
    )
    assert changes in run("", "--set", "space.h=[3, 9]").stderr
    own = OUT / "config.yaml"
    own.write_text(own.read_text().replace("seeds: 1", "seeds: 2"))
    assert "changed: seeds was 1 and is now 2." in hardmax("run", own, "--tracking-uri", store.uri).stderr
