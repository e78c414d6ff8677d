import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.study import Study
from pipeline.tracking._labels import Findings
from pipeline.tracking._store import Store, guard
from pipeline.trial import Curve, TrialResult, TrialSpec

if TYPE_CHECKING:
    from pipeline.tracking._runs import Runs


class Mirror:
    """Copies results to MLflow on one thread, so that a slow or broken store never holds up training.

    After an error it warns once and rests. At the next start it adds whatever the store lacks.
    It connects at the first update and not before: while Ray starts, HOME does not hold the user's login.
    """

    def __init__(self, store: Store, study: Study, study_id: str, warn: Callable[[str], None]) -> None:
        guard()
        self._store = store
        self._study = study
        self._study_id = study_id
        self._warn = warn
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="mlflow")
        self._n_sent = 0
        self._started: float | None = None  # of the study's first trial, once there is anything to write
        self.failed = False

    def update(self, results: Sequence[TrialResult]) -> None:
        """`results` is all of the study's so far, in a list that only grows."""
        if new := results[self._n_sent :]:
            self._n_sent = len(results)
            self._started = self._started or min(result.finished_at - result.seconds for result in new)
            self._thread.submit(self._attempt, lambda: self._runs.add(new))

    def follow(self, spec: TrialSpec, curve: Curve) -> None:
        """Show a running trial's learning curve so far."""
        now = time.time()
        self._started = self._started or now
        self._thread.submit(self._attempt, lambda: self._runs.follow(spec, curve, now))

    def close(
        self,
        curves: Mapping[str, Mapping[int, float]],
        paths: Iterable[Path],
        status: str,
        findings: Findings | None = None,
    ) -> None:
        """Log the findings and these files and folders, end the study's run with this MLflow status, and wait."""
        self._thread.submit(self._attempt, lambda: self._runs.close(curves, paths, status, findings))
        self._thread.shutdown()

    @cached_property
    def _runs(self) -> "Runs":
        from pipeline.tracking._runs import Runs  # imports MLflow, so only once that is guarded

        assert self._started
        return Runs(self._store, self._study, self._study_id, self._started)

    def _attempt(self, write: Callable[[], None]) -> None:
        if self.failed or not self._started:
            return
        try:
            write()
        except Exception as error:
            self.failed = True
            reason = self._store.redact(" ".join(str(error).split()))[:300]
            self._warn(f"MLflow is not being updated ({reason}). No result is lost; once it works, run this again.")
