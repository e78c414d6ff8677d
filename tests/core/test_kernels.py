"""The cache of compiled kernels, from processes of their own."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from filelock import FileLock
from servers import started

import pipeline
from pipeline.core import _kernels

KERNELS = """
import sys, time
from pathlib import Path
from pipeline._factor import FACTOR
from pipeline.core import cached_kernel

@cached_kernel()
def scaled(x):
    return FACTOR * x

@cached_kernel()
def total(n):
    return sum([scaled(i) for i in range(n)])

Path(f"ready-{sys.argv[1]}").touch()
while len(list(Path().glob("ready-*"))) < int(sys.argv[2]):
    time.sleep(0.01)
print(total(4), sum(sum(kernel.stats.cache_misses.values()) for kernel in (scaled, total)))
"""


def copy_of_the_code(name, factor=2):
    """As a Ray job leaves one on a node."""
    package = Path(name, "pipeline").absolute()
    shutil.copytree(Path(pipeline.__file__).with_name("core"), package / "core")
    (package / "__init__.py").touch()
    (package / "_factor.py").write_text(f"FACTOR = {factor}")
    (package / "kernels.py").write_text(KERNELS)
    return package.parent


def run_together(*copies, **variables):
    """For each process, its answer and the number of kernels that it compiled."""
    with ExitStack() as running:
        processes = []
        for number, copy in enumerate(copies):
            environment = os.environ | {"PYTHONPATH": str(copy), "NUMBA_CACHE_DIR": "cache"} | variables
            command = [sys.executable, "-m", "pipeline.kernels", number, len(copies)]
            processes.append(running.enter_context(started(*command, env=environment, stdout=subprocess.PIPE)))
        return [tuple(map(int, process.communicate(timeout=200)[0].split())) for process in processes]


def test_kernels_are_compiled_once_for_processes_that_start_together_from_any_copy_of_the_code():
    first, second = copy_of_the_code("first"), copy_of_the_code("second")
    assert sorted(run_together(first, first, second)) == [(12, 0), (12, 0), (12, 2)]


def test_a_change_in_an_imported_file_or_of_the_cpu_compiles_again():
    code = copy_of_the_code("first")
    assert run_together(code) == [(12, 2)]
    assert run_together(copy_of_the_code("changed", factor=3)) == [(18, 2)]
    assert run_together(code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="") == [(12, 2)]


def double(x):
    return 2 * x


def n_compiled(folder):
    kernel = _kernels.compiled_once(double, {}, [folder])
    assert kernel(21) == 42
    return sum(kernel.stats.cache_misses.values())


def test_a_damaged_file_is_replaced_and_a_lock_is_not_waited_for_for_ever(tmp_path, monkeypatch):
    assert [n_compiled(tmp_path), n_compiled(tmp_path)] == [1, 0]
    (lock,) = tmp_path.glob("*.lock")
    saved = lock.with_suffix("")
    saved.write_bytes(saved.read_bytes()[:100])
    monkeypatch.setattr(_kernels, "_PATIENCE", 0.1)
    with FileLock(lock):
        assert [n_compiled(tmp_path), n_compiled(tmp_path)] == [1, 0]


def test_a_kernel_that_does_not_compile_gives_up_its_lock(tmp_path):
    kernel = _kernels.compiled_once(double, {}, [tmp_path])
    with pytest.raises(Exception, match="No implementation"):
        kernel(None)
    (lock,) = tmp_path.iterdir()
    FileLock(lock).acquire(timeout=0)


def test_a_kernel_runs_where_nothing_can_be_saved(tmp_path):
    (tmp_path / "file").touch()
    assert n_compiled(tmp_path / "file/kernels") == 1
