"""A study goes on with the store that it last ran with, from whatever directory."""

import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from support import assert_recorded_once, hardmax, tiny, write_config

from pipeline.core import InputError
from pipeline.study import StudyFolder
from pipeline.tracking import Store, remember_store, store_for

pytest_plugins = ["stores"]

KEYS = {"sizes": [60], "search": {"trials": 1}, "seeds": 1, "theorem": False, "baselines": [], "profile": False}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, empty_store):
    """A project with runs/tiny and runs/mlflow.db. Tests leave it as it is."""
    (project := tmp_path_factory.mktemp("project")).joinpath("runs").mkdir()
    shutil.copy(empty_store, project / "runs")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(project)
        assert hardmax("run", write_config(**KEYS)).returncode == 0
    return project


def found(folder, uri=None):
    warnings = []
    return store_for([Path("no study"), Path(folder)], uri, warnings.append).uri, warnings


def claimed(path, uri):
    with (folder := StudyFolder(Path(path))).claimed(tiny()[0]):
        remember_store(folder, Store.named(uri))
    return folder


def test_a_study_is_extended_from_another_directory_in_the_store_that_it_was_given(store, monkeypatch):
    config = write_config(**KEYS).absolute()
    hardmax("run", config, "--out", "study", "--tracking-uri", "sqlite:///mlflow.db")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    done = hardmax("run", config, "--out", "../study", "--set", "seeds=2")
    assert (done.returncode, "warning: this study" in done.stderr, list(Path().iterdir())) == (0, False, [])
    assert assert_recorded_once("../study", store.file).seed.max() == 1
    with patch("pipeline.tracking.serve", side_effect=InputError("")) as serve:
        hardmax("ui", "../study")
    assert serve.call_args.args[0] == store
    assert "holds no study" in hardmax("ui", ".").stderr


def test_a_folder_finds_its_store_after_either_or_both_have_moved(first_run, tmp_path):
    original = f"sqlite:///{first_run}/runs/mlflow.db"
    assert found(first_run / "runs/tiny") == (original, [])
    assert found(shutil.copytree(first_run / "runs/tiny", "alone")) == (original, [])
    shutil.copytree(first_run / "runs", "both")
    assert found("both/tiny") == (f"sqlite:///{tmp_path}/both/mlflow.db", [])
    Path("both/mlflow.db").write_bytes(b"")  # a store that knows nothing of this study
    assert found("both/tiny") == (original, [])


def test_a_folder_of_an_earlier_release_finds_the_store_beside_it(first_run, tmp_path):
    shutil.copytree(first_run / "runs", "old")
    StudyFolder(Path("old/tiny")).write_store({})
    assert found("old/tiny") == (f"sqlite:///{tmp_path}/old/mlflow.db", [])
    Path("old/mlflow.db").unlink()
    uri, (warning,) = found("old/tiny")
    assert uri == Store.named(None).uri
    assert "no store with this study's runs was found" in warning


def test_what_the_user_names_comes_first(first_run, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:////a.db")
    assert [found(first_run / "runs/tiny", uri)[0] for uri in (None, "sqlite:////b.db")] == [
        "sqlite:////a.db",
        "sqlite:////b.db",
    ]


def test_a_deleted_store_is_made_again_in_its_place_unless_the_study_has_moved(tmp_path):
    claimed("study", uri := f"sqlite:///{tmp_path}/gone.db")
    assert found("study") == (uri, [])
    Path("far").mkdir()
    used, (warning,) = found(shutil.move("study", "far"))
    assert (used, uri in warning, used in warning) == (Store.named(None).uri, True, True)


def test_a_server_is_remembered_but_neither_keeps_nor_gets_a_password(monkeypatch):
    claimed("open", "http://127.0.0.1:5000")
    assert found("open") == ("http://127.0.0.1:5000", [])
    assert "s3cret" not in claimed("closed", "http://me:s3cret@127.0.0.1:5000").manifest.read_text()
    assert "give --tracking-uri" in found("closed")[1][0]
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "for another server")
    assert found("open")[0] == Store.named(None).uri
