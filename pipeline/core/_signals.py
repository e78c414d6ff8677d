"""Ctrl-C and SIGTERM are one and the same request to stop."""

import os
import signal
import time
from collections.abc import Callable
from threading import Event, Thread
from types import FrameType

INTERRUPTED = 130

_GRACE = 15.0  # seconds to clean up, in which further signals are passed over

_asked = Event()
_heeded_at = -float("inf")


def stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


def heed_signals() -> None:
    """Python drops an exception that is raised inside a finalizer, and Ray runs many."""
    if _asked.is_set():
        raise KeyboardInterrupt


def insist_on_stopping(farewell: Callable[[], None]) -> None:
    """Leaving a cluster whose head has died would take a minute."""

    def watch() -> None:
        _asked.wait()
        time.sleep(_GRACE)
        parting = Thread(target=farewell, daemon=True)  # whatever is stuck may hold the console's lock
        parting.start()
        parting.join(1)
        os._exit(INTERRUPTED)

    Thread(target=watch, name="signals", daemon=True).start()


def _interrupt(number: int, frame: FrameType | None) -> None:
    global _heeded_at
    if time.monotonic() - _heeded_at > _GRACE:
        _heeded_at = time.monotonic()
        _asked.set()
        raise KeyboardInterrupt
