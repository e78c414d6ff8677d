"""Signs of life from a fit that takes more than a few seconds."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from pipeline.cli._output import say
from pipeline.learners import PROGRESS

_FIRST_WAIT = 4.0  # seconds
_LATER_SHARE = 0.25  # of the time so far, so that an hour's fit prints some thirty lines


class Progress(logging.Handler):
    """Holds what the command is doing, and what the learner last logged of that."""

    _doing: tuple[str, ...] = ()

    def begin(self, task: str) -> None:
        self._doing = (task,)

    def emit(self, record: logging.LogRecord) -> None:
        self._doing = (*self._doing[:1], record.getMessage())

    def report_until(self, done: Event) -> None:
        start = time.monotonic()
        while not done.wait(max(_FIRST_WAIT, _LATER_SHARE * (time.monotonic() - start))):
            say(f"{time.monotonic() - start:.0f} s: {', '.join(self._doing)}", style="dim")


@contextmanager
def showing_progress() -> Iterator[Progress]:
    progress, done, level = Progress(), Event(), PROGRESS.level
    PROGRESS.addHandler(progress)
    PROGRESS.setLevel(logging.INFO)
    (reporter := Thread(target=progress.report_until, args=[done], daemon=True)).start()
    try:
        yield progress
    finally:
        done.set()
        reporter.join()
        PROGRESS.removeHandler(progress)
        PROGRESS.setLevel(level)
