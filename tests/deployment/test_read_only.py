"""hardmax where neither the installation nor the home folder can be written to."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from servers import PIPES, started
from support import mlflow_runs, write_config, write_table

import pipeline
from pipeline.core import _caches, cache_variables

CACHE_SETTINGS = ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "TRITON_", "XDG_")
FOLDER = f"hardmax-cache-{os.geteuid()}"

# Root obeys modes like anyone else once it has no capabilities.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)

KERNEL = """
from pipeline.core import cached_kernel

@cached_kernel()
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


def set_writable(folder, is_writable):
    for path in (folder, *folder.rglob("*")):
        path.chmod((0o555 if path.is_dir() else 0o444) | 0o200 * is_writable)


@pytest.fixture
def python(tmp_path):
    """Runs Python with a read-only copy of the package, a read-only home, and `tmp` for temporary files."""
    locked = tmp_path / "locked"
    shutil.copytree(Path(pipeline.__file__).parent, locked / "pipeline", ignore=shutil.ignore_patterns("__pycache__"))
    (locked / "kernel.py").write_text(KERNEL)
    (locked / "home").mkdir()
    (tmp_path / "tmp").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(CACHE_SETTINGS)}
    environment |= {"HOME": f"{locked}/home", "PYTHONPATH": str(locked), "TMPDIR": f"{tmp_path}/tmp"}

    def run(*arguments, **variables):
        with started(*UNPRIVILEGED, sys.executable, *arguments, env=environment | variables, **PIPES) as process:
            out, errors = process.communicate(timeout=600)
        assert process.returncode == 0, errors
        return out, errors

    set_writable(locked, False)
    try:
        if UNPRIVILEGED and not shutil.which("setpriv"):
            pytest.skip("root ignores modes, and setpriv is not on PATH")
        if subprocess.run([*UNPRIVILEGED, "test", "!", "-w", locked]).returncode:
            pytest.skip("a folder cannot be made read-only here")
        yield run
    finally:
        set_writable(locked, True)


def test_a_kernel_is_cached_in_a_private_folder(python):
    assert [python("-m", "kernel")[0] for _ in range(2)] == ["42 0\n", "42 1\n"]
    assert stat.S_IMODE(Path("tmp", FOLDER).stat().st_mode) == 0o700


def test_the_users_own_folder_for_kernels_is_used_and_still_read_once_it_is_read_only(python):
    python("-m", "kernel", NUMBA_CACHE_DIR="mine")
    assert list(Path("mine/hardmax/kernels").glob("double-*"))
    assert not Path("tmp", FOLDER).exists()
    set_writable(Path("mine"), False)  # as in an image
    assert python("-m", "kernel", NUMBA_CACHE_DIR="mine")[0] == "42 1\n"
    set_writable(Path("mine"), True)
    assert python("-m", "kernel", NUMBA_CACHE_DIR="locked/mine")[0] == "42 0\n"


@pytest.mark.parametrize("package", ["explain", "report"])
def test_matplotlib_keeps_its_fonts_without_a_warning(python, package):
    assert "MPLCONFIGDIR" not in python("-c", f"import pipeline.{package}")[1]
    assert list(Path("tmp", FOLDER, "matplotlib").glob("fontlist*"))


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """In this process: a home that counts as read-only, and the place where the private folder would go."""
    for name in [name for name in os.environ if name.startswith(CACHE_SETTINGS)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    _caches._private_folder.cache_clear()
    yield tmp_path / FOLDER
    _caches._private_folder.cache_clear()


def test_only_caches_that_have_no_place_are_moved(temporary, monkeypatch):
    assert cache_variables() == {}
    assert not temporary.exists()
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert cache_variables() == {"MPLCONFIGDIR": f"{temporary}/matplotlib", "TRITON_CACHE_DIR": f"{temporary}/triton"}
    monkeypatch.setenv("MPLCONFIGDIR", "mine")
    assert list(cache_variables()) == ["TRITON_CACHE_DIR"]


@pytest.mark.parametrize("flaw", ["open to others", "a link", "a file", "another user's"])
def test_a_folder_that_is_not_private_is_never_used(temporary, monkeypatch, flaw):
    if flaw == "a link":
        Path("target").mkdir(0o700)
        temporary.symlink_to("target")
    elif flaw == "a file":
        temporary.touch(0o700)
    elif flaw == "open to others":
        temporary.mkdir()
        temporary.chmod(0o777)
    else:
        monkeypatch.setattr(os, "geteuid", lambda other=os.geteuid() + 1: other)  # noqa: B008
        temporary = temporary.with_name(f"hardmax-cache-{os.geteuid()}")
        temporary.mkdir(0o700)
    used = _caches._private_folder()
    assert used.resolve() != temporary.resolve()
    assert stat.S_IMODE(used.stat().st_mode) == 0o700


@pytest.mark.slow
def test_every_command_works(python):
    write_table("table.csv")
    for command in (
        ["run", write_config(sizes=[60], search={"trials": 2}, seeds=1), "--workers", "1"],
        ["fit", "table.csv", "--out", "table.model"],
        ["predict", "table.model", "table.csv", "--out", "predictions.csv"],
        ["explain", "table.model", "--out", "circuit.png"],
    ):
        assert "Matplotlib" not in python("-m", "pipeline", *command)[1]
    assert all(Path(name).exists() for name in ("runs/tiny/report.html", "predictions.csv", "circuit.png"))
    client, runs = mlflow_runs("runs/mlflow.db")
    assert [model.status for model in client.search_logged_models([runs[0].info.experiment_id])] == ["READY"]
    logged = [path for folder in Path("runs").rglob("code") for path in folder.rglob("*")]
    assert logged
    assert all(path.stat().st_mode & stat.S_IWUSR for path in logged)
