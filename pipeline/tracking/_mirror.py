"""The driver's end of the mirror: it starts the mirror's process, replaces one that dies, and waits for the last."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import IO, Any, Self

from pipeline.study import Study, StudyFolder
from pipeline.tracking._links import EXPERIMENTS, Links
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
from pipeline.tracking._store import Store, guard
from pipeline.trial import Curve, TrialSpec

_BETWEEN_LOOKS = 0.05  # seconds
_BETWEEN_NOTICES = 15.0
_LONGEST_PAUSE = 30.0  # before a process is replaced
_PATIENCE, _FEWEST = 60.0, 30  # at the end, a store that takes fewer runs in as many seconds is left behind
_TO_END = 4.0  # seconds, when the study was stopped
_USUAL_DEATHS = 2  # more than these get a warning

_log = logging.getLogger(__name__)


class Mirror:
    """While this context lasts, a process of its own copies the folder to MLflow, so that no store holds up training.

    The folder's trials.csv has to be there. `announce` hears once where a browser finds the study, if the store has
    a server. It and `warn` are called from another thread.
    """

    def __init__(
        self,
        store: Store,
        study: Study,
        folder: StudyFolder,
        study_id: str,
        warn: Callable[[str], None],
        announce: Callable[[str], None] = lambda link: None,
    ) -> None:
        guard()
        config = study.config.model_dump(mode="json")
        self._assignment = Assignment(store, config, study.facts, folder.path.absolute(), study_id, False)
        # Taken now: while Ray starts, HOME does not hold the user's login, and the working folder is another.
        self._environment, self._working_folder = _environment(), Path.cwd()
        self._warn = warn
        self._announce = announce
        self._running: dict[str, Running] = {}  # the latest that is not yet sent
        self._ending: Ending | None = None
        self._n_handled = self._n_left = 0
        self._warned_of: set[str] = set()
        self._is_uploading = False
        self._closing, self._leaving = Event(), Event()
        self._thread = Thread(target=self._supervise, name="mirror", daemon=True)
        self.link: str | None = None
        self.model_uri: str | None = None
        self.is_whole = False

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        """Ends the process, whatever it has left to do."""
        self._leaving.set()
        self._closing.set()
        self._thread.join(1)

    def follow(self, spec: TrialSpec, curve: Curve) -> None:
        """Show a running trial's learning curve so far."""
        self._running[spec.key] = Running(spec, curve)

    def close(self, ending: Ending, on_wait: Callable[[int], None] = lambda n_trials: None) -> None:
        """Waits for as long as the store keeps up, or for a moment if the study was stopped.

        Files get whatever time they take: one that was cut off would be cut off again in every later run.
        `on_wait` hears now and then how many trials are left.
        """
        self._ending = ending
        self._closing.set()
        if ending.status == "KILLED":
            self._thread.join(_TO_END)
            return
        since, before = time.monotonic(), self._n_handled
        while True:
            self._thread.join(min(_BETWEEN_NOTICES, _PATIENCE))
            if not self._thread.is_alive():
                return
            if self._is_uploading or self._n_handled - before >= _FEWEST:
                since, before = time.monotonic(), self._n_handled
            elif time.monotonic() - since >= _PATIENCE:
                self._complain(falling_behind("it is too slow"))
                return
            on_wait(self._n_left)

    def _supervise(self) -> None:
        deaths = 0
        while not self._leaving.is_set():
            is_last = self._closing.is_set()
            try:
                self._run_process(self._assignment._replace(is_replacement=deaths > 0))
                return
            except OSError as error:
                reason = self._assignment.store.redact(str(error))
            _log.debug("the mirror's process has died\n%s", reason)
            self._is_uploading, deaths = False, deaths + 1
            if deaths > _USUAL_DEATHS:
                self._complain(falling_behind(f"the process that writes to it keeps dying: {_last_line(reason)}"))
                if is_last:
                    return
            self._closing.wait(min((deaths - 1) ** 2, _LONGEST_PAUSE))

    def _run_process(self, assignment: Assignment) -> None:
        """Until it is done or no longer wanted. Raises OSError if it dies, with what it printed."""
        with TemporaryFile() as output:
            with _started(self._environment, self._working_folder, output) as connection, suppress(EOFError, OSError):
                self._converse(connection, assignment)
                return
            output.seek(0)
            raise ChildProcessError(output.read().decode(errors="replace").strip() or "it was killed")

    def _converse(self, connection: Connection, assignment: Assignment) -> None:
        connection.send(assignment)
        has_sent_all = False
        while not self._leaving.is_set():
            if self._ending and not has_sent_all:
                connection.send(self._ending)
                has_sent_all = True
            for key in () if has_sent_all else list(self._running):
                connection.send(self._running.pop(key))
            if connection.poll(_BETWEEN_LOOKS) and self._heard(connection.recv()):
                return

    def _heard(self, message: Any) -> bool:
        """True for the last message."""
        match message:
            case Connected(experiment_id):
                self._link_to(Links(experiment_id, self._assignment.study_id).table())
            case Progress(n_handled, n_left):
                self._n_handled, self._n_left = self._n_handled + n_handled, n_left
            case Uploading():
                self._is_uploading, self._n_left = True, 0
            case Fault(traceback, warning, topic):
                if traceback:
                    _log.debug("MLflow failed\n%s", traceback)
                if warning:
                    self._complain(warning, topic)
            case Done():
                self.is_whole, self.model_uri = message
        return isinstance(message, Done)

    def _complain(self, warning: str, topic: str = "runs") -> None:
        if topic not in self._warned_of and not self._leaving.is_set():
            self._warned_of.add(topic)
            self._warn(warning)
            if not self.link:
                self._link_to(EXPERIMENTS)

    def _link_to(self, page: str) -> None:
        if front_page := self._assignment.store.front_page:
            is_first, self.link = not self.link, front_page + page
            if is_first:
                self._announce(self.link)


@contextmanager
def _started(environment: Mapping[str, str], folder: Path, output: IO[bytes]) -> Iterator[Connection]:
    """A connection to a new process. The store is named over it, since anyone can read a command line."""
    command = [sys.executable, "-P", "-c", "from pipeline.tracking._follower import main; main()"]
    ours, theirs = Pipe()
    with ours:
        with theirs:
            process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=output, stderr=output, env=environment, cwd=folder
            )
        try:
            yield ours
        finally:
            process.kill()
            process.wait()


def _environment() -> dict[str, str]:
    """The process finds this very package, and starts no pool of threads for the arithmetic that it never does."""
    entries, ours = [entry for entry in sys.path if entry], str(Path(__file__).parents[2])
    path = os.pathsep.join(entries if ours in entries else [ours, *entries])
    return os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2][:300]
