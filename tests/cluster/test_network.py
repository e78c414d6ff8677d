"""Local mode under strace, in a network namespace from which nothing could get out."""

import ipaddress
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import HARDMAX, write_config

ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
TRACED = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg", "-o", "trace"]


def endpoints(trace):
    pattern = r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"'
    return [
        (ipaddress.ip_address(host.removeprefix("::ffff:")), int(port)) for port, host in re.findall(pattern, trace)
    ]


def beyond_loopback(trace):
    """A name look-up counts too, wherever the resolver is."""
    return [f"{host} {port}" for host, port in endpoints(trace) if not host.is_loopback or port == 53]


def test_the_trace_reader_tells_loopback_from_the_rest():
    trace = """
    1 bind(3, {sa_family=AF_INET, sin_port=htons(0), sin_addr=inet_addr("0.0.0.0")}, 16) = 0
    1 connect(3, {sa_family=AF_INET, sin_port=htons(80), sin_addr=inet_addr("192.0.2.1")}, 16) = -1
    1 connect(3, {sa_family=AF_INET, sin_port=htons(53), sin_addr=inet_addr("127.0.0.53")}, 16) = 0
    1 bind(3, {sa_family=AF_INET6, sin6_port=htons(7), inet_pton(AF_INET6, "::", &sin6_addr)}, 28) = 0
    1 bind(3, {sa_family=AF_INET6, sin6_port=htons(8), inet_pton(AF_INET6, "::ffff:127.0.0.1", &sin6_addr)}, 28) = 0
    """
    assert beyond_loopback(trace) == ["0.0.0.0 0", "192.0.2.1 80", "127.0.0.53 53", ":: 7"]


@pytest.mark.slow
def test_a_study_binds_and_calls_loopback_only(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, *TRACED, "true"], capture_output=True).returncode:
        pytest.skip("needs strace, ip and the right to make a network namespace")
    (home := tmp_path / "home").mkdir()
    # The product must set its own guards. MLflow also goes quiet by itself under pytest and in CI.
    inherited = ("RAY_", "MLFLOW_", "DO_NOT_TRACK", "PYTEST_", "CI")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    command = [*ISOLATED, *TRACED, *HARDMAX, "run", str(write_config())]
    done = subprocess.run(command, env=environment | {"HOME": str(home)}, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    trace = Path("trace").read_text()
    assert len(endpoints(trace)) > 20
    assert beyond_loopback(trace) == []
    assert not list(home.glob("*ray*"))
