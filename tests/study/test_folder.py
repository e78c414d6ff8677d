import shutil
from pathlib import Path

import pytest
from support import result_of, tiny, write_table

from pipeline.core import InputError, Sizes
from pipeline.study import StudyFolder, take_in
from pipeline.trial import Point, TrialSpec


def claim(**changes):
    with StudyFolder(Path("out")).claimed(tiny(**changes)[0]) as study_id:
        return study_id


@pytest.mark.parametrize(
    ("changes", "difference"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"task": {"kind": "rough"}}, r"\(task.kind was cross and is now rough\)"),
        ({"task": {"kind": "cross", "l": 5}}, "task.l was 4 and is now 5"),
        ({"search": {"repeats": 2}}, "search.repeats was 1 and is now 2"),
    ],
)
def test_unlike_results_are_never_pooled(changes, difference):
    claim()
    before = Path("out/config.yaml").read_text()
    with pytest.raises(InputError, match=difference):
        claim(**changes)
    assert Path("out/config.yaml").read_text() == before


def test_another_learning_rate_extends_a_study_but_other_steps_do_not():
    assert claim(learner={"kind": "gradient"}) == claim(learner={"kind": "gradient", "learning_rate": 0.5})
    with pytest.raises(InputError, match=r"learner\.steps was \d+ and is now 7"):
        claim(learner={"kind": "gradient", "steps": 7})


def test_a_table_may_move_but_not_change():
    first = claim(task={"kind": "file", "path": write_table("a.csv")}, sizes=[50])
    assert claim(task={"kind": "file", "path": write_table("b.csv"), "label": "sold"}, sizes=[50, 99]) == first
    with pytest.raises(InputError, match="checksum was"):
        claim(task={"kind": "file", "path": write_table("a.csv", seed=1)}, sizes=[50])


def test_a_users_own_files_are_not_overwritten():
    Path("out").mkdir()
    Path("out/config.yaml").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        claim()
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


def test_an_edited_config_cannot_relabel_the_trials():
    claim(task={"kind": "rough"})
    Path("out/config.yaml").write_text(Path("out/config.yaml").read_text().replace("p: 1.0", "p: 2.0"))
    with pytest.raises(InputError, match=r"task\.p was 1\.0 and is now 2\.0"):
        StudyFolder(Path("out")).read_study()


def test_a_second_driver_is_refused():
    with StudyFolder(Path("out")).claimed(tiny()[0]), pytest.raises(InputError, match="a study is running"):
        claim()


def test_the_folder_gives_back_its_study_and_trials():
    study, folder = tiny(name="no", theorem={"p": 1.5, "K": 2})[0], StudyFolder(Path("out"))
    specs = [TrialSpec("refit", 60, Sizes(1, 2, 3, 4, 5), seed, learning_rate=1e-5) for seed in range(3)]
    curve = (Point(1, 9, 0.3, 1 / 7), Point(2, 9, 0.2, 0.1))
    results = [result_of(spec, score, curve=curve) for spec, score in zip(specs, (1 / 3, None, 0.0), strict=True)]
    with folder.claimed(study):
        folder.write_results(results[:2])
        folder.append_results(results[2:3])
    with folder.trials.open("a") as file:
        file.write("refit-n60-h1,ref")
    assert (folder.read_study(), folder.read_results()) == (study, results)


def test_a_copy_from_a_cluster_is_taken_in_unless_that_would_lose_something():
    stored = Path(__file__).parents[1] / "stored"
    copy, home = Path(shutil.copytree(stored / "v3/study", "copy")), StudyFolder(Path("home"))
    whole = (copy / "trials.csv").read_bytes()
    early = b"".join(whole.splitlines(keepends=True)[:3])
    for trials in (early, whole):
        (copy / "trials.csv").write_bytes(trials)
        assert (take_in(copy, home.path), home.trials.read_bytes()) == ([home.path], trials)
    assert sorted(path.name for path in home.models.iterdir()) == sorted(path.name for path in copy.glob("models/*"))

    (copy / "trials.csv").write_bytes(early)
    with pytest.raises(InputError, match=f"has {len(whole.splitlines()) - 3} trials that the cluster lacks"):
        take_in(copy, home.path)
    with pytest.raises(InputError, match="holds another study"):
        take_in(stored / "v2/study", home.path)
    shutil.copytree(copy, "several/one")
    with pytest.raises(InputError, match="holds another study"):
        take_in(Path("several"), home.path)
    with home.locked(), pytest.raises(InputError, match="a study is running"):
        take_in(stored / "v3/study", home.path)
    assert home.trials.read_bytes() == whole
