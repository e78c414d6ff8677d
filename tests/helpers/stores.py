"""A pytest plugin: one empty MLflow store and one server for all tests that want them, as each takes seconds."""

import shutil

import pytest
from servers import free_port

from pipeline.tracking import Store, serve


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    Store.named(f"sqlite:///{file}").client()
    return file


@pytest.fixture
def store(empty_store, tmp_path):
    return Store.named(f"sqlite:///{shutil.copy(empty_store, tmp_path)}")


@pytest.fixture(scope="session")
def server(empty_store, tmp_path_factory):
    """Tests keep apart by their studies' ids."""
    file, port = shutil.copy(empty_store, tmp_path_factory.mktemp("served")), free_port()
    with serve(Store.named(f"sqlite:///{file}"), port):
        yield Store.named(f"http://127.0.0.1:{port}")
