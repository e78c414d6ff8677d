"""Numba kernels that are compiled once for all the processes that share a cache folder.

Numba's own cache goes by the path of the source, which is new for every Ray job, and lets processes that start together
each compile. Here a kernel's file is named after all that its machine code depends on, and is made under a lock.
"""

import hashlib
import json
import pickle
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numba.cpython.hashing  # defines symbols that a loaded kernel may need
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature

from pipeline.core._files import write_atomically

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rf"^from {__name__.partition('.')[0]}\.([\w.]+) import".encode(), re.MULTILINE)
_PATIENCE = 60  # seconds, for another process to compile a kernel; it may have been suspended


def compiled_once(function: Callable[..., Any], options: Mapping[str, Any], folders: Sequence[Path]) -> Any:
    """`numba.njit` of the function. Its machine code is sought in each of the folders, and saved in the last."""
    kernel = numba.njit(**options)(function)
    with suppress(OSError):  # without its source, a kernel is not cached
        if folders and not numba.config.DISABLE_JIT:
            kernel._cache = _Cache(function, options, folders)
            kernel.compile = partial(kernel._cache.releasing_locks, kernel.compile)
    return kernel


class _Cache(NullCache):
    """A miss takes the file's lock, and holds it while Numba compiles and saves."""

    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any], folders: Sequence[Path]) -> None:
        self._function, self._options, self._folders = function, options, folders
        self._sources = _digest_with_imports(Path(function.__code__.co_filename))
        self._locks = ExitStack()

    def releasing_locks(self, compile_for: Callable[[Any], Any], signature: Any) -> Any:
        with global_compiler_lock, self._locks:
            return compile_for(signature)

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        name = self._file_name(signature, context.codegen())
        if found := self._load(name, context):
            return found
        from filelock import FileLock

        with suppress(OSError, NotImplementedError):  # a timeout, or a disk without locks: each compiles for itself
            self._folders[-1].mkdir(parents=True, exist_ok=True)
            self._locks.enter_context(FileLock(self._folders[-1] / f"{name}.lock", _PATIENCE))
        return self._load(name, context)

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        if not result.library.has_dynamic_globals:  # which are addresses in this process
            with suppress(OSError):
                name = self._file_name(signature, result.codegen)
                write_atomically(self._folders[-1] / name, dumps(result._reduce()))

    def _load(self, name: str, context: Any) -> CompileResult | None:
        for folder in self._folders:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                parts = pickle.loads((folder / name).read_bytes())
                rtsys.initialize(context)  # Numba's cache would also load all that its compiler needs
                return CompileResult._rebuild(context, *parts)
        return None

    def _file_name(self, signature: Any, codegen: Any) -> str:
        function, config = self._function, numba.config
        identity = [
            [function.__module__, function.__qualname__, function.__code__.co_firstlineno, self._sources],
            [repr(cell.cell_contents) for cell in function.__closure__ or ()],
            [self._options, str(normalize_signature(signature)[0]), config.BOUNDSCHECK, int(config.OPT)],
            [sys.implementation.cache_tag, numba.__version__, np.__version__, codegen.magic_tuple()],  # with the CPU
        ]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True, default=sorted).encode())
        return f"{function.__name__}-{digest.hexdigest()[:32]}"


@cache
def _digest_with_imports(file: Path) -> str:
    """Of a file and all that it imports from this package, since constants and callees are compiled into a kernel."""
    files, digest = [file], hashlib.sha256()
    for one in files:
        source, imported = _read(one)
        digest.update(source)
        files += [other for other in imported if other not in files]
    return digest.hexdigest()


@cache
def _read(file: Path) -> tuple[bytes, list[Path]]:
    source = file.read_bytes()
    stems = [_PACKAGE / name.decode().replace(".", "/") for name in dict.fromkeys(_IMPORT.findall(source))]
    return source, [one for stem in stems for one in (stem / "__init__.py", stem.with_suffix(".py")) if one.is_file()]
