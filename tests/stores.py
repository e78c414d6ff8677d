"""A pytest plugin: one empty MLflow store and one server for all tests that want them, as each takes seconds.

Tests import it too, hence PYTEST_DONT_REWRITE.
"""

import shutil
import socket
import time

import pytest

from pipeline.tracking import Store, serve


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return outcome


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
