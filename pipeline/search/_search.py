from collections.abc import Callable

from threadpoolctl import threadpool_limits

from pipeline.cluster import Cluster, Work
from pipeline.core import InputError, write_atomically
from pipeline.search._journal import Journal
from pipeline.search._scheduler import Progress, Scheduler
from pipeline.study import Study, StudyFolder
from pipeline.trial import Curve, Finished, TrialResult, TrialRunner, TrialSpec


class Search:
    """A study's trials: those its folder has, and those still to run. The caller has claimed the folder."""

    def __init__(self, study: Study, folder: StudyFolder) -> None:
        if not folder.journal.exists() and folder.trials.exists() and folder.read_results():
            raise InputError(f"{folder.journal} is missing, and the study resumes from it; restore it or change --out")
        self._study = study
        self._folder = folder
        self._journal = Journal(folder.journal)
        self.results = self._journal.read()
        self._agenda = Scheduler(study, self.results)
        folder.write_results(self.results)
        self._record_twins()

    @property
    def is_done(self) -> bool:
        return self._agenda.is_done

    def progress(self) -> list[Progress]:
        return self._agenda.progress()

    def run(
        self,
        cluster: Cluster,
        runner: TrialRunner,
        on_curve: Callable[[TrialSpec, Curve], None],
        on_beat: Callable[[int], None],
    ) -> None:
        def record(finished: Finished) -> None:
            self._record(*finished)
            self._record_twins()

        # A sampler's matrices are small, and between them BLAS threads would spin on the workers' cores.
        with threadpool_limits(1, "blas"):
            cluster.run(Work(self._agenda.start_next, record, on_curve, on_beat), runner, self._study.config.resources)

    def _record(self, result: TrialResult, model: bytes | None) -> None:
        if model:  # before the journal, so that a recorded winner always has its weights
            write_atomically(self._folder.model(result.key), model)
        self._journal.record(result, self._study.space_at(result.n_samples))
        self.results.append(result)
        self._agenda.finish(result)
        self._folder.append_result(result)

    def _record_twins(self) -> None:
        for original, twin in self._agenda.owed_twins():
            model = self._folder.model(original.key)
            self._record(twin, model.read_bytes() if model.exists() else None)
