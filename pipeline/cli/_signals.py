"""Ctrl-C and SIGTERM are one and the same request to stop."""

import signal
from threading import Event
from types import FrameType

INTERRUPTED = 130

_asked = Event()


def stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


def heed_signals() -> None:
    """Python drops an exception that is raised inside a finalizer, and Ray runs many."""
    if _asked.is_set():
        raise KeyboardInterrupt


def _interrupt(number: int, frame: FrameType | None) -> None:
    _asked.set()
    raise KeyboardInterrupt
