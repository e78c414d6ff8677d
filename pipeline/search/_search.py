from collections.abc import Callable

from pipeline.core import InputError, write_atomically
from pipeline.search._agenda import Agenda, Progress
from pipeline.search._journal import Journal
from pipeline.search._local import local_cluster
from pipeline.study import Study, StudyFolder
from pipeline.trial import Curve, Finished, Setup, TrialResult, TrialSpec


class Search:
    """A study's trials: those its folder has, and those still to run. The caller has claimed the folder."""

    def __init__(self, study: Study, folder: StudyFolder) -> None:
        if not folder.journal.exists() and folder.trials.exists() and folder.read_results():
            raise InputError(f"{folder.journal} is missing, and the study resumes from it; restore it or change --out")
        self._study = study
        self._folder = folder
        self._journal = Journal(folder.journal)
        self.results = self._journal.read()
        self._agenda = Agenda(study, self.results)
        folder.write_results(self.results)
        self._record_twins()

    @property
    def is_done(self) -> bool:
        return self._agenda.is_done

    def progress(self) -> list[Progress]:
        return self._agenda.progress()

    def run(
        self, setup: Setup, slots: int, on_result: Callable[[], None], on_curve: Callable[[TrialSpec, Curve], None]
    ) -> None:
        """Run what is left on a local Ray cluster, `slots` trials at a time."""

        def record(finished: Finished) -> None:
            self._record(*finished)
            self._record_twins()
            on_result()

        resources = self._study.config.resources
        with local_cluster(resources):
            from pipeline.search._tune import run_on_tune  # imports Ray, so only once that is guarded

            run_on_tune(self._agenda, setup, resources, slots, record, on_curve)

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
