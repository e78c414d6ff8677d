import logging
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

from pipeline.study import Study
from pipeline.tracking._labels import Findings
from pipeline.tracking._links import EXPERIMENTS, study_link
from pipeline.tracking._store import Store, guard
from pipeline.trial import Curve, TrialResult, TrialSpec

_LONGEST_PAUSE = 30.0  # seconds between attempts
_PATIENCE, _FEWEST = 60.0, 30  # at the end, a store that takes fewer trials in as many seconds is left behind
_TO_CATCH_UP, _TO_END = 1.0, 3.0  # seconds, when the study was stopped

_log = logging.getLogger(__name__)


class _Ending(NamedTuple):
    curves: Mapping[str, Mapping[int, float]]
    paths: Iterable[Path]
    status: str
    findings: Findings | None
    winner: Path | None


class Mirror:
    """Copies results to MLflow on one thread, so that a slow or broken store never holds up training.

    Each connection starts by comparing the store with the results, so catching up after an error is no different
    from resuming. The first is made at the first update and not before: while Ray starts, HOME does not hold the
    user's login. `announce` hears once where a browser finds the study, if the store has a server.
    """

    def __init__(
        self,
        store: Store,
        study: Study,
        study_id: str,
        warn: Callable[[str], None],
        announce: Callable[[str], None] = lambda link: None,
        read_log: Callable[[str], str] = lambda key: "",
    ) -> None:
        guard()
        self._store = store
        self._study = study
        self._study_id = study_id
        self._warn = warn
        self._announce = announce
        self._read_log = read_log
        self._results: list[TrialResult] = []
        self._curves: dict[str, tuple[TrialSpec, Curve, float]] = {}  # the latest that is not yet written
        self._ending: _Ending | None = None
        self._began = time.time()
        self._n_written = 0
        self._has_warned = self._is_hurried = self._is_over = False
        self._news, self._closing = Event(), Event()
        self._thread = Thread(target=self._persist, name="mlflow", daemon=True)
        self.link: str | None = None
        self.model_uri: str | None = None
        self.is_whole = False

    def update(self, results: Sequence[TrialResult]) -> None:
        """`results` is all of the study's so far, in a list that only grows."""
        new = results[len(self._results) :]
        for result in new:
            self._curves.pop(result.key, None)
        self._results += new
        self._wake()

    def follow(self, spec: TrialSpec, curve: Curve) -> None:
        """Show a running trial's learning curve so far."""
        self._curves[spec.key] = spec, curve, time.time()
        self._wake()

    def close(
        self,
        curves: Mapping[str, Mapping[int, float]],
        paths: Iterable[Path],
        status: str,
        findings: Findings | None = None,
        winner: Path | None = None,
    ) -> None:
        """Log the findings, these files and folders and the winner, and end the study's run with this MLflow status.

        Waits for as long as the store keeps up, or for a moment if the study was stopped.
        """
        if not self._thread.ident:
            return
        self._ending = _Ending(curves, paths, status, findings, winner)
        self._closing.set()
        self._wake()
        try:
            if status == "KILLED":
                self._thread.join(_TO_CATCH_UP)
                self._is_hurried = True
                self._thread.join(_TO_END)
            else:
                self._wait_while_it_keeps_up()
        finally:
            self._is_over = True

    def _wait_while_it_keeps_up(self) -> None:
        while self._thread.is_alive():
            before = self._n_written
            self._thread.join(_PATIENCE)
            if self._thread.is_alive() and self._n_written - before < _FEWEST:
                self._complain("it is too slow")
                return

    def _wake(self) -> None:
        self._news.set()
        if not self._thread.ident:
            self._thread.start()

    def _persist(self) -> None:
        """A single error is no news: two studies that start together may both try to make the experiment."""
        failures = 0
        while not self._is_over:
            is_last, before = self._closing.is_set(), self._n_written
            try:
                self._write(after_error=failures > 0)
            except Exception as error:
                _log.debug("MLflow failed\n%s", self._store.redact(traceback.format_exc()).rstrip())
                failures = 1 if self._n_written > before else failures + 1
                if failures > 1:
                    self._complain(self._store.redact(" ".join(str(error).split()))[:300])
                    if is_last:
                        return
                self._closing.wait(min(failures**2, _LONGEST_PAUSE))

    def _write(self, after_error: bool) -> None:
        from pipeline.tracking._runs import Runs  # imports MLflow, so only once that is guarded

        runs, n_sent = Runs(self._store, self._study, self._study_id, self._results[:], self._began), 0
        self._link_to(study_link(runs.experiment_id, self._study_id))
        while not self._is_over:
            self._news.clear()
            ending = self._ending  # read first, as every result comes before it
            if n_sent < len(self._results) and not self._is_hurried:
                result = self._results[n_sent]
                runs.add(result, self._read_log(result.key) if result.status == "failed" else "")
                n_sent += 1
                self._n_written = max(self._n_written, n_sent)
            elif (followed := list(self._curves)) and not ending:
                if latest := self._curves.pop(followed[0], None):
                    runs.follow(*latest)
            elif ending:
                if after_error:  # a request that timed out may have been served since
                    runs.reconcile(self._results)
                self.model_uri = runs.close(*ending)
                self.is_whole, self._is_over = n_sent == len(self._results), True
            else:
                self._news.wait()

    def _complain(self, reason: str) -> None:
        if not (self._has_warned or self._is_over):
            self._has_warned = True
            self._warn(
                f"MLflow is not being updated ({reason}). No result is lost: it catches up once it works, "
                "while the study runs or when the study is run again."
            )
            if not self.link:
                self._link_to(EXPERIMENTS)

    def _link_to(self, page: str) -> None:
        if self._store.front_page:
            is_first, self.link = not self.link, self._store.front_page + page
            if is_first:
                self._announce(self.link)
