"""Processes that tests start, all on loopback, and end again."""

import json
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@contextmanager
def started(*command, **options):
    """The running command. Whatever it leaves behind is ended afterwards."""
    process = psutil.Popen(list(map(str, command)), text=True, start_new_session=True, **options)
    try:
        yield process
    finally:
        for straggler in descendants(process):
            with suppress(psutil.NoSuchProcess):
                straggler.kill()
        process.communicate()


def descendants(process):
    """Its living children, and the members of its session, which keeps those whose parent has died."""
    found = set()
    with suppress(psutil.NoSuchProcess):
        found.update(process.children(recursive=True))
    for other in psutil.process_iter():
        with suppress(ProcessLookupError):
            if os.getsid(other.pid) == process.pid:
                found.add(other)
    return [other for other in found if is_alive(other)]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return answer


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class RayCluster:
    def __init__(self, process, folder, head_cpus):
        self._process, self.folder = process, folder
        head = self._ask("add", head_cpus, 0)
        self.head, self.address, self.url = head["node"], head["address"], head["url"]

    def add_node(self, cpus=1, gpus=0):
        return self._ask("add", cpus, gpus)["node"]

    def kill_node(self, node):
        self._ask("kill", node)

    def _ask(self, *command):
        print(*command, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextmanager
def ray_cluster(head_cpus, dashboard=False, **environment):
    """tests/conftest.py sets the other guards. Without the file in HOME, a head asks cloud metadata addresses."""
    with TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"HOME": folder, "RAY_TMPDIR": folder, "PATH": path} | environment
        command = [sys.executable, Path(__file__).with_name("nodes.py"), "dashboard" if dashboard else "plain"]
        with started(*command, env=environment, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield RayCluster(process, Path(folder), head_cpus)


@contextmanager
def postgres():
    """The URI of an empty database, with its password."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("needs PostgreSQL's initdb and postgres")
    password, port, programs = secrets.token_hex(8), free_port(), Path(initdb).resolve().parent
    with TemporaryDirectory(prefix="postgres-", dir="/tmp") as folder:
        Path(folder, "password").write_text(password)
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # as which it refuses to run
            options["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(folder, options["user"], -1)
        login = ["--username=mlflow", "--pwfile=password", "--auth=scram-sha-256"]
        subprocess.run([initdb, "data", "--no-sync", *login], check=True, **options)
        with started(programs / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", folder, **options):
            ready = [programs / "pg_isready", "--quiet", "--host=127.0.0.1", f"--port={port}"]
            wait_until(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql+psycopg2://mlflow:{password}@127.0.0.1:{port}/postgres"


@contextmanager
def mlflow_server(database, folder):
    """Gives its URL at once, and a function that says whether it is up."""
    port = free_port()
    settings = {"MLFLOW_BACKEND_STORE_URI": database, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", "1"]

    def is_up():
        with suppress(OSError):
            (connection := HTTPConnection("127.0.0.1", port, timeout=5)).request("GET", "/health")
            return connection.getresponse().status == 200

    with started(*command, env=os.environ | settings, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        yield f"http://127.0.0.1:{port}", is_up
