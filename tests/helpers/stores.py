"""A pytest plugin: one empty MLflow store and one server for all tests that want them, as each takes seconds."""

import shutil
from threading import Thread

import pytest
from mirrors import on_a_thread
from proxies import Proxy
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


@pytest.fixture
def threaded():
    with on_a_thread():
        yield


@pytest.fixture(scope="session")
def served(empty_store, tmp_path_factory):
    """The SQLite store behind `server`."""
    return Store.named(f"sqlite:///{shutil.copy(empty_store, tmp_path_factory.mktemp('served'))}")


@pytest.fixture(scope="session")
def server(served):
    """Tests keep apart by their studies' ids."""
    with serve(served, port := free_port()):
        yield Store.named(f"http://127.0.0.1:{port}")


@pytest.fixture
def proxy(server):
    with Proxy(server) as proxy:
        Thread(target=proxy.serve_forever, args=[0.02]).start()
        yield proxy
        proxy.released.set()
        proxy.shutdown()
