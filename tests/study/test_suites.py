"""Configs that hold several studies, and the shipped ones."""

import json
from pathlib import Path

import pandas as pd
import pytest
from support import SPLINES, hardmax, mlflow_runs, tiny, write_config

from pipeline.core import InputError
from pipeline.study import StudyConfig, StudyFolder, load_suite, prepare

SHIPPED = sorted(path.stem for path in (Path(__file__).parents[2] / "conf").glob("*.yaml"))


def suite(studies, *overrides, **changes):
    return load_suite(str(write_config(studies=studies, **changes)), overrides)


def test_each_study_has_the_shared_keys_its_own_and_those_set_last():
    studies = {"wide": {"task": {"d": 8}, "seeds": 3}, "other": {"task": {"kind": "smooth"}}, 7: None}
    wide, other, plain = suite(studies, "seed=5", task={"kind": "rough", "p": 2, "l": 3}).configs.values()
    assert (wide.name, wide.task.smoothness, wide.task.seq_len, wide.task.d_token, wide.seeds) == (
        "tiny wide",
        2,
        3,
        8,
        3,
    )
    assert (other.task.kind, other.task.seq_len, plain.name, plain.task.d_token) == ("smooth", 4, "tiny 7", 2)
    assert wide.seed == other.seed == plain.seed == 5


@pytest.mark.parametrize(
    ("studies", "message"),
    [
        (["a", "b"], "studies: give 1 to 100 names"),
        ({"../up": {}}, "cannot name a folder"),
        ({"figures": {}}, "cannot name a folder"),
        ({"a": {}, "A": {}}, "cannot name a folder"),
        ({"a": 3}, "studies.a: give the keys that this study changes"),
        ({"a": {"space": {"dff": 3}}}, "studies.a: space.dff: unknown key; did you mean d_ff?"),
    ],
)
def test_a_bad_study_is_named(studies, message):
    with pytest.raises(InputError) as refusal:
        suite(studies)
    assert message in str(refusal.value)


def test_a_users_own_report_is_kept_and_nothing_is_trained():
    Path("report.html").write_text("mine")
    done = hardmax("run", write_config(studies={"a": {}, "b": {}}), "--out", ".")
    assert (done.returncode, Path("report.html").read_text(), Path("a").exists()) == (2, "mine", False)


@pytest.mark.parametrize("name", sorted({*SHIPPED} - {"table1", "yelp-polarity", "yelp-full", "dbpedia"}))
def test_a_shipped_config_can_run_its_smallest_setting(name):
    study = prepare(next(iter(load_suite(name).configs.values())))[0]
    assert not any(study.skip(n, study.space_at(n).point(0).sizes) for n in study.sample_sizes)


def test_two_studies_run_through_every_phase_and_are_set_side_by_side(tmp_path):
    shared = SPLINES | {"sizes": [1000], "profile": True, "baselines": "constant"}
    studies = {"rough": {"task": {"kind": "rough", "draws": 2}}, "sine": {"task": {"kind": "smooth"}}}
    config = write_config(studies=studies, **shared)
    done = hardmax("run", config)
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    trials = pd.read_csv("runs/tiny/rough/trials.csv")
    assert set(trials.phase) == {"search", "profile", "refit", "theorem", "baseline"}
    assert (set(trials.status), (trials.nnz <= trials.L_n).all()) == ({"complete"}, True)
    risks = (trials[trials.phase == "profile"].set_index("h").root_l2 ** 2).groupby("h").mean()
    assert json.loads(Path("runs/tiny/rough/summary.json").read_text())["sizes"][0]["best"]["h"] == risks.idxmin()
    page = Path("runs/tiny/report.html").read_text()
    assert "tiny rough" in page
    assert "tiny sine" in page

    client, runs = mlflow_runs(tmp_path / "runs/mlflow.db")
    (root,) = (run for run in runs if run.info.run_name == "tiny rough")
    mirrored = [run.data.tags.get("trial_key") for run in runs if run.info.experiment_id == root.info.experiment_id]
    assert sorted(filter(None, mirrored)) == sorted(trials.key)
    assert root.data.tags["verdict/h"].startswith("Not identifiable: too few sizes")
    for folder in ("figures", "tables"):
        logged = {Path(file.path).name for file in client.list_artifacts(root.info.run_id, folder)}
        assert logged == {path.name for path in Path("runs/tiny/rough", folder).iterdir()} != set()


def test_a_later_study_that_cannot_resume_is_refused_before_any_runs():
    config = write_config(studies={"one": {}, "two": {"seed": 1}})
    with StudyFolder(Path("runs/tiny/two")).claimed(tiny()[0]):
        assert "a study is running in runs/tiny/two" in hardmax("run", config).stderr
    assert "seed was 0 and is now 1" in hardmax("run", config).stderr
    assert not Path("runs/tiny/one").exists()


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_config_travels_as_json(name):
    overrides = ["task.path=texts.csv"] * (name == "table1")
    for config in load_suite(name, overrides).configs.values():
        assert StudyConfig.model_validate(json.loads(config.model_dump_json())).seeds == config.seeds


def test_a_studys_seeds_replace_those_that_all_share(tmp_path):
    path = tmp_path / "suite.yaml"
    path.write_text("task: {kind: cross}\nseeds: {250: 80, 4000: 20}\nstudies: {few: {seeds: {1000: 5}}}")
    assert load_suite(str(path)).configs["few"].seeds == {1000: 5}
