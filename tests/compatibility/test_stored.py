"""What earlier releases stored still opens. tests/stored has one folder per format version; never edit them."""

import json
import re
import shutil
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest
from support import hardmax

from pipeline import SparseEncoder, __version__
from pipeline.model import Model
from pipeline.search import Search
from pipeline.study import StudyFolder, load_config, prepare

STORED = Path(__file__).parents[1] / "stored" / "v1"


def test_a_tables_model_predicts_as_it_did_through_the_manuals_recipe():
    shutil.copy(STORED / "table.safetensors", "model.safetensors")
    Path("new.csv").write_text("depth,width\n0.01,4000\n0.02,5350\n0,9e9\n")
    manual = (Path(__file__).parents[2] / "docs/formats.md").read_text()
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names := {})
    assert names["f"].tolist() == pytest.approx([-0.028178699017963438, 0.4635298737004767, 0.986181454535584])
    assert names["predictions"] == ["no", "no", "yes"]


@pytest.mark.parametrize("version", ["v1", "v2", "v3", "v4", "v5", "v5-table", "v6", "v6-levels", "v7"])
def test_a_study_gives_the_figures_that_it_gave(version):
    shutil.copytree(STORED.with_name(version) / "study", "study")
    then, now = (
        json.loads(Path("study/summary.json").read_text()),
        json.loads(hardmax("report", "study", "--json").stdout),
    )
    for old, new in zip(then["sizes"], now["sizes"], strict=True):
        assert (new["best"], new["theorem"]) == (old["best"], old["theorem"])
        assert SparseEncoder.load(f"study/models/{old['best']['trials'][0]}.safetensors").nnz == old["best"]["nnz"]


@pytest.mark.parametrize("version", ["v1", "v2", "v3", "v4"])
def test_a_finished_study_resumes_with_its_records_and_nothing_to_run(version):
    folder = StudyFolder(shutil.copytree(STORED.with_name(version) / "study", Path("study")))
    study, stored = prepare(folder.continuing(load_config("study/config.yaml")))[0], folder.read_results()
    with folder.claimed(study):
        assert Search(study, folder).is_done
    assert {result.key: result for result in folder.read_results()} == {result.spec.key: result for result in stored}


def test_a_study_of_the_first_release_is_extended_and_says_that_it_mixes_two():
    shutil.copytree(STORED / "study", "study")
    done = hardmax("run", "study/config.yaml", "--out", "study", "--set", "seeds=2")
    assert done.returncode == 0, done.stderr
    before, after = pd.read_csv(STORED / "study/trials.csv"), pd.read_csv("study/trials.csv")
    pd.testing.assert_frame_equal(after.loc[:7, before.columns], before)
    assert after.seed[8:].tolist() == [1] * 4
    assert after.version.tolist() == ["0.1.0"] * 8 + [__version__] * 4
    assert "warning: hardmax 0.1.0 trained some of them" in done.stderr
    for text in (done.stdout, Path("study/report.html").read_text()):
        assert f"8 by 0.1.0 and 4 by {__version__}" in text
    then, now = (json.loads((folder / "study.json").read_text()) for folder in (STORED / "study", Path("study")))
    assert (now["format_version"], now["id"], now["identity"]) == (7, then["id"], then["identity"])


def test_a_study_of_texts_predicts_as_it_did_and_resumes_after_its_files_have_moved():
    stored = Path(shutil.copytree(STORED.with_name("v5"), "v5"))
    said = hardmax("predict", stored / "study", stored / "reviews.txt", "--embedding", stored / "bert").stdout
    pd.testing.assert_frame_equal(pd.read_csv(StringIO(said)), pd.read_csv(stored / "predictions.csv"), atol=1e-4)
    folder = StudyFolder(stored / "study")
    study = prepare(folder.continuing(load_config("v5/study/config.yaml", ["task.path=v5/reviews.txt"])))[0]
    with folder.claimed(study):
        assert Search(study, folder).is_done


@pytest.mark.parametrize("version", ["v5-table", "v6", "v6-levels", "v7"])
def test_a_study_of_a_table_trains_nothing_more_and_predicts_as_it_did(version):
    shutil.copytree(STORED.with_name(version), ".", dirs_exist_ok=True)
    before = pd.read_csv("study/trials.csv")
    done = hardmax("run", "study.yaml", "--out", "study")
    assert (done.returncode, "trials done" in done.stderr) == (0, False), done.stderr
    pd.testing.assert_frame_equal(pd.read_csv("study/trials.csv")[before.columns], before)
    assert hardmax("predict", "study", "shops.csv").stdout == Path("predictions.csv").read_text()


def test_a_table_of_release_0_5_goes_on_using_its_sizes_up_and_gets_a_final_fit_if_asked():
    shutil.copytree(STORED.with_name("v5-table"), ".", dirs_exist_ok=True)
    done = hardmax(
        "run", "study.yaml", "--out", "study", "--set", "search.trials=3", "--set", "final_fit=true", "--json"
    )
    assert "search.trials was 2 and is now 3" in done.stderr
    summary = json.loads(done.stdout)
    assert (summary["mode"], summary["sizes"][0]["open"], summary["winning_model"]["n_samples"]) == (
        "use_up",
        None,
        160,
    )
    assert "mode was use_up" in hardmax("run", "study.yaml", "--out", "study", "--set", "mode=at_most").stderr


def test_a_study_that_kept_32_levels_is_extended_with_all():
    shutil.copytree(STORED.with_name("v6-levels"), ".", dirs_exist_ok=True)
    done = hardmax("run", "study.yaml", "--out", "study", "--set", "seeds=2")
    assert done.returncode == 0, done.stderr
    old, new = (len(Model.load(path).layout.levels[0]) for path in sorted(Path("study/models").glob("refit-*")))
    assert old == 32 < new


def test_a_model_of_symbols_predicts_as_it_did():
    folder = STORED.with_name("model-v4")
    done = hardmax("predict", folder / "genes.safetensors", folder / "genes.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv(StringIO(done.stdout)), pd.read_csv(folder / "predictions.csv"), atol=2e-6
    )
