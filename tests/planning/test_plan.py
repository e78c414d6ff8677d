import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support import hardmax, play, result_of, tiny, write_config, write_table

from pipeline.cli._plan import print_plan
from pipeline.core import Sizes
from pipeline.planning import plan

ROUGH = {"kind": "rough"}


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setattr("pipeline.cli._plan.stdout.width", 80)

    def printed(config, *overrides, as_json=False):
        print_plan(str(config), overrides, as_json)
        text = capsys.readouterr().out
        if as_json:
            return json.loads(text)
        assert max(map(len, text.splitlines())) <= 80
        return " ".join(text.split())

    return printed


@pytest.mark.parametrize(
    "changes",
    [
        {"baselines": ["constant"]},
        {"theorem": False, "search": {"sampler": "grid"}},
        {"sizes": [60, 20_000], "limits": {"seconds": 2}},
    ],
)
def test_the_trials_are_those_that_the_scheduler_runs(changes):
    study, _ = tiny(**changes)
    results = play(study, [], lambda spec: result_of(spec, 0.1))
    for size in plan(study, slots=1).sizes:
        assert Counter(size.trials) == Counter(result.phase for result in results if result.n_samples == size.n_samples)


def test_the_time_adds_up_the_fits_and_more_workers_shorten_it_until_a_fit_or_a_sequence_bounds_it():
    sizes = Sizes(8, 1, 2, 60, 8)
    study, _ = tiny(sizes=[50_000], space=sizes.by_symbol(), search={"repeats": 3}, seeds=8)
    own, prescribed = study.cost(50_000, sizes), study.cost(50_000, study.prescription(50_000))
    alone = plan(study, 1)
    assert alone.sizes[0].seconds == pytest.approx((3 + 8) * own.seconds + 8 * prescribed.seconds)
    assert alone.gigabytes == prescribed.gigabytes
    one, two, many = (plan(study, workers).forecast for workers in (1, 2, 500))
    assert one.wall_seconds - two.wall_seconds == pytest.approx(alone.core_seconds / 2, rel=0.05)
    assert [forecast.bottleneck for forecast in (one, two, many)] == ["workers", "workers", "longest_fit"]
    assert many.wall_seconds == one.least_wall_seconds
    assert 8 <= one.workers_worth_having == many.workers_worth_having < 100
    searching, _ = tiny(sizes=[5000], search={"trials": 30, "repeats": 3}, theorem=False)
    assert plan(searching, 500).forecast.bottleneck == "sequence"


def test_it_plans_for_a_number_of_workers():
    text = hardmax("plan", write_config(resources={"cpus": 4096}), "--workers", 3).stdout
    assert re.search(r"On 3 workers: \d+ s .* bound by .* Workers worth having: about \d", " ".join(text.split()))


def test_it_prints_the_theory_and_a_relative_space(printed):
    space = {"h": {"times": {"low": 0.5, "high": 2}}, "L_n": {"times": [1, 2]}}
    text = printed(write_config(name="[bold]mine", task=ROUGH, sizes=[500, 8000], space=space))
    assert text.startswith("[bold]mine: ")
    assert "500 8 7 307 18 0.1260 30.2 8,000 20 9 1,616 42 0.0500 36.3" in text
    assert "8,000 27 51,840 4.4e+06 4.0e+07 3 5,760" in text
    assert "500 4 to 16 307, 614 8,000 10 to 40 1616, 3232" in text
    assert "Skipped" not in text


def test_each_skipped_setting_has_its_reason(printed):
    space = {"h": [2, 500], "I": 1, "N": 2, "L_n": 5000, "d_ff": 8}
    config = write_config(task=ROUGH, sizes=[100, 64_000], space=space, limits={"seconds": 10})
    small, large = printed(config, as_json=True)["studies"][0]["sizes"]
    assert (small["skipped"], small["skipped_share"], large["trials"]["theorem"]) == ([], 0, 0)
    assert large["skipped_share"] == pytest.approx(0.5, abs=0.1)
    settings = ["h=40 I=12 N=36 L_n=4899 d_ff=82", "h=500 I=1 N=2 L_n=5000 d_ff=8"]
    assert [skip["setting"] for skip in large["skipped"]] == settings
    text = printed(config)
    for skip in large["skipped"]:
        assert "limits.seconds is 10" in skip["reason"]
        assert f"{skip['phase']} n=64000 {skip['setting']} {skip['reason']}" in text


def test_limits_that_admit_nothing_leave_only_the_search(printed):
    study = printed(write_config(limits={"gigabytes": 0.1}, profile=True), as_json=True)["studies"][0]
    assert (study["trials"], study["sizes"][0]["skipped_share"], study["sizes"][0]["seconds"]) == (8, 1, 0)


def test_a_table_with_and_without_the_theorem(printed):
    table = write_table(Path("sales.csv"))
    assert "which is not known here" in printed(table)
    assert "Theorem 1" not in printed(table, "theorem=false")
    assert "Its proof needs p >= 1" in printed(table, "theorem={p: 0.5, K: 1}")


def test_a_suite_for_a_larger_machine(printed):
    config = write_config(studies={"here": {}, "there": {"sizes": [10**6], "resources": {"cpus": 4096}}})
    here, there = printed(config, as_json=True)["studies"]
    assert here["wall_seconds"] > 0
    assert (there["slots"], there["wall_seconds"]) == (None, None)
    text = printed(config)
    assert "It does not run on this machine (resources.cpus: a trial asks for 4096" in text
    assert f"all {here['trials'] + there['trials']} " in text


def test_the_command_starts_and_writes_nothing(tmp_path):
    script = "import sys; sys.modules.update(ray=None, mlflow=None); from pipeline.cli import main; main()"
    command = [sys.executable, "-c", script, "plan", "--set", "sizes=[300]", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["studies"][0]["sizes"][0]["n_samples"] == 300
    assert not list(tmp_path.iterdir())
