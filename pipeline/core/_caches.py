"""Where compiled kernels and the caches of Matplotlib and Triton are kept, also when the home folder is read-only.

Each has a usual place, and keeps it wherever it can write there. Otherwise it gets a private folder among the temporary
files. Every process decides this for itself and finds the same folder, so Ray's workers need no setting.
"""

import atexit
import os
import shutil
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import Any


def cached_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `numba.njit(cache=True, **options)`, whose cache serves every copy of the same code."""
    from pipeline.core._kernels import compiled_once  # late, as everything imports this package

    return lambda function: compiled_once(function, options, _kernel_folders())


def _kernel_folders() -> list[Path]:
    """Kernels are sought in each, and saved in the last. The usual one may be a read-only part of an image."""
    caches = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    usual = os.path.expanduser(f"{caches}/hardmax/kernels")
    folders = [] if usual.startswith("~") else [Path(usual).absolute()]
    if not _is_writable(usual):
        with suppress(OSError):
            folders.append(_private_folder() / "kernels")
    return folders


def cache_variables() -> dict[str, str]:
    """The environment variables to set before Matplotlib or Triton is imported. None replaces one that is set."""
    xdg_config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    usual = {
        "MPLCONFIGDIR": ("matplotlib", f"{xdg_config}/matplotlib" if sys.platform == "linux" else "~/.matplotlib"),
        "TRITON_CACHE_DIR": ("triton", f"{os.environ.get('TRITON_HOME') or '~'}/.triton/cache"),
    }
    return {
        variable: str(_private_folder() / name)
        for variable, (name, folder) in usual.items()
        if not os.environ.get(variable) and not _is_writable(folder)
    }


def _is_writable(folder: str) -> bool:
    """Whether this user can write in the folder, or can make it."""
    if (folder := os.path.expanduser(folder)).startswith("~"):  # a user without a home
        return False
    nearest = next(path for path in (Path(folder), *Path(folder).absolute().parents) if os.path.isdir(path))
    return os.access(nearest, os.W_OK | os.X_OK)


@cache
def _private_folder() -> Path:
    """This user's own folder among the temporary files, or else one that lasts as long as this process.

    Caches hold code that will be run, so a folder that anyone else made or can enter is never used.
    """
    folder = Path(gettempdir(), f"hardmax-cache-{os.geteuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and found.st_mode & 0o777 == 0o700:
        return folder
    folder = Path(mkdtemp(prefix="hardmax-cache-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
