"""Changing this process's environment and output streams for a while."""

import ctypes
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import IO

_STDOUT, _STDERR = 1, 2


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set these variables for a while, for a library that takes its settings in no other way."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def output_to(stream: IO[str]) -> Iterator[None]:
    """Send all that is printed meanwhile to this stream, whether by Python, a C library or a child process."""
    target = _STDERR
    with suppress(OSError):  # a notebook's stream may be no file
        target = stream.fileno()
    _flush()
    with ExitStack() as restoring, redirect_stdout(stream), redirect_stderr(stream):
        for descriptor in {_STDOUT, _STDERR} - {target}:
            original = os.dup(descriptor)
            restoring.callback(os.close, original)
            restoring.callback(os.dup2, original, descriptor)
            os.dup2(target, descriptor)
        restoring.callback(_flush)
        yield


def _flush() -> None:
    """What still waited in a buffer would come out in the wrong place."""
    if sys.__stdout__:
        sys.__stdout__.flush()
    ctypes.CDLL(None).fflush(None)
