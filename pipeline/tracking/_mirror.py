from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pipeline.study import Study
from pipeline.tracking._store import Store, guard
from pipeline.trial import TrialResult


class Mirror:
    """Copies results to MLflow on one thread, so that a slow or broken store never holds up training.

    After an error it warns once and rests. It is given every result again at the next start, and adds
    whatever the store lacks.
    """

    def __init__(self, store: Store, study: Study, study_id: str, warn: Callable[[str], None]) -> None:
        guard()
        from pipeline.tracking._runs import Runs  # imports MLflow, so only once that is guarded

        def connect() -> None:
            self._runs = Runs(store, study, study_id)

        self._store = store
        self._warn = warn
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="mlflow")
        self.failed = False
        self._submit(connect)

    def add(self, result: TrialResult) -> None:
        self._submit(lambda: self._runs.add(result))

    def close(self, curves: Mapping[str, Mapping[int, float]], files: Iterable[Path], status: str) -> None:
        """Log the findings, end the study's run with this MLflow status, and wait for all writes."""
        self._submit(lambda: self._runs.close(curves, files, status))
        self._thread.shutdown()

    def _submit(self, write: Callable[[], None]) -> None:
        self._thread.submit(self._attempt, write)

    def _attempt(self, write: Callable[[], None]) -> None:
        if self.failed:
            return
        try:
            write()
        except Exception as error:
            self.failed = True
            reason = self._store.redact(" ".join(str(error).split()))[:300]
            self._warn(f"MLflow is not being updated ({reason}). No result is lost: the same command catches it up.")
