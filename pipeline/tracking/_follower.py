"""The mirror's own process, which follows a study's folder and copies it to MLflow. `_mirror` is the other end."""

import os
import signal
import time
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from pipeline.study import Study, StudyConfig, StudyFolder
from pipeline.tracking._messages import (
    Assignment,
    Connected,
    Done,
    Ending,
    Fault,
    Progress,
    Running,
    Uploading,
    falling_behind,
)
from pipeline.tracking._tail import Tail
from pipeline.trial import TrialResult

if TYPE_CHECKING:
    from pipeline.tracking._runs import Runs

_NICENESS = 19  # Ray's workers have 15
_BETWEEN_LOOKS = 0.25  # seconds
_LONGEST_PAUSE = 30.0  # seconds between attempts
_TO_CATCH_UP = 1.0  # seconds, when the study was stopped


def main() -> None:
    """Standard input is the connection, which the system closes however the driver ends."""
    for number in (signal.SIGINT, signal.SIGTERM):  # the driver gets these too, and then has the runs ended
        signal.signal(number, signal.SIG_IGN)
    follow(Connection(0))
    os._exit(0)


def follow(connection: Connection) -> None:
    """Until the driver hangs up."""

    def tell(message: Any) -> None:
        with suppress(OSError):
            connection.send(message)

    with suppress(EOFError, OSError), closing(_Follower(connection.recv(), tell)) as follower:
        Thread(target=follower.run, name="follower", daemon=True).start()
        while True:
            follower.hear(connection.recv())


class _Follower:
    """Each connection starts by comparing the store with the folder, so catching up is no different from resuming."""

    def __init__(self, assignment: Assignment, tell: Callable[[Any], None]) -> None:
        self._store, self._study_id = assignment.store, assignment.study_id
        self._study = Study(StudyConfig.model_validate(assignment.config), assignment.facts)
        self._folder = StudyFolder(assignment.folder)
        self._tell = tell
        self._lock = FileLock(assignment.folder / ".mirror.lock", thread_local=False)
        self._tail = Tail(self._folder)
        self._results: dict[str, TrialResult] = {}
        self._running: dict[str, Running] = {}  # the latest that is not yet written
        self._runs: Runs | None = None
        self._ending: Ending | None = None
        self._hurry_from = float("inf")
        self._closing, self._hung_up = Event(), Event()
        self._may_have_strays = assignment.is_replacement  # a request that got no answer may still be served
        self._failures = self._most_written = 0

    def hear(self, message: Running | Ending) -> None:
        if isinstance(message, Running):
            self._running[message.spec.key] = message
            return
        if message.status == "KILLED":
            self._hurry_from = time.monotonic() + _TO_CATCH_UP
        self._ending = message
        self._closing.set()

    def close(self) -> None:
        self._hung_up.set()
        self._closing.set()

    def run(self) -> None:
        """Only the part that runs beside the search is niced. On Linux that holds for one thread, and for good."""
        self._attempt(self._connected)
        (beside_the_search := Thread(target=self._keep_up, daemon=True)).start()
        beside_the_search.join()
        done = self._finish(self._ending) if self._ending else Done(False)
        self._tail.close()
        self._lock.release()
        self._tell(done)

    def _keep_up(self) -> None:
        with suppress(OSError):
            os.nice(_NICENESS)
        while not self._closing.is_set():
            if not self._attempt(self._write_or_wait):
                self._closing.wait(min(self._failures**2, _LONGEST_PAUSE))

    def _write_or_wait(self) -> None:
        runs = self._connected()
        for key in list(self._running):
            runs.trials.follow(*self._running.pop(key))
        if not self._write_some(runs):
            self._closing.wait(_BETWEEN_LOOKS)

    def _finish(self, ending: Ending) -> Done:
        """The runs are ended before any file is sent, so that they end whatever becomes of the files."""
        if self._may_have_strays and ending.status != "KILLED":
            self._runs = None
        while not self._attempt(lambda: self._end_runs(ending)):
            if self._failures > 1 or self._hung_up.is_set():
                return Done(False)
        assert self._runs
        if self._runs.trials.obsolete or self._runs.trials.n_written < len(self._results):
            return Done(False)
        self._tell(Uploading())
        return self._upload(self._runs, ending)

    def _end_runs(self, ending: Ending) -> None:
        runs = self._connected()
        runs.trials.stop_waiting()
        while (runs.has_strays or time.monotonic() < self._hurry_from) and self._write_some(runs):
            if self._hung_up.is_set():
                return
        runs.end(ending.status, ending.curves or {}, ending.findings)

    def _upload(self, runs: "Runs", ending: Ending) -> Done:
        from pipeline.tracking._uploads import lack_of_package, upload

        paths = list(ending.paths)
        for is_last in (False, True):
            try:
                return Done(True, upload(runs, paths, ending.winner))
            except Exception as error:
                cause = lack_of_package(runs.artifact_uri) or f"{self._reason(error).rstrip('.')}. Mend that"
                warning = (
                    f"MLflow has every trial, but not all of the report and the model: {cause}. "
                    "Then the same command uploads them, and trains nothing."
                )
                self._tell(Fault(self._traceback(), warning * is_last, "files"))
        return Done(False)

    def _connected(self) -> "Runs":
        """The study's runs, which know of all results that the folder has by now."""
        if not self._lock.is_locked:
            self._lock.acquire()  # the mirror of a driver that was killed may have a moment to live
        try:
            new = self._tail.read()
        except Exception:
            self._tail.close()  # so that it starts over, and skips nothing
            raise
        self._results |= {result.key: result for result in new}
        if self._runs:
            for result in new:
                self._runs.trials.add(result)
            return self._runs
        from pipeline.tracking._runs import Runs  # imports MLflow, which the driver has guarded
        from pipeline.tracking._uploads import lack_of_package

        def on_read(n_runs: int) -> None:
            self._tell(Progress(n_runs, len(self._results)))

        on_read(0)
        results, read_log = self._results.values(), self._folder.read_log
        self._runs = Runs(self._store, self._study, self._study_id, results, read_log, on_read)
        self._tell(Connected(self._runs.experiment_id))
        if not self._ending and (lack := lack_of_package(self._runs.artifact_uri)):
            self._tell(Fault("", f"MLflow cannot take the report and the model yet: {lack}.", "package"))
        return self._runs

    def _write_some(self, runs: "Runs") -> bool:
        """False if nothing was due."""
        if n_runs := runs.write_some():
            self._tell(Progress(n_runs, len(self._results) - runs.trials.n_written))
        if runs.trials.n_written > self._most_written:
            self._most_written, self._failures = runs.trials.n_written, 0
        return n_runs > 0

    def _attempt(self, action: Callable[[], object]) -> bool:
        """A single error is no news: two studies that start together may both try to make the experiment."""
        try:
            action()
        except Exception as error:
            self._runs, self._may_have_strays = None, True
            self._failures += 1
            self._tell(Fault(self._traceback(), falling_behind(self._reason(error)) * (self._failures > 1)))
            return False
        return True

    def _reason(self, error: Exception) -> str:
        return self._store.redact(" ".join(str(error).split()))[:300]

    def _traceback(self) -> str:
        return self._store.redact(traceback.format_exc()).rstrip()
