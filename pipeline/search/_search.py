import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

from threadpoolctl import threadpool_limits

from pipeline.analysis import Evidence
from pipeline.core import InputError
from pipeline.events import Progress
from pipeline.search._choosing import Choosers, chooser
from pipeline.search._journal import Journal
from pipeline.search._scheduler import Scheduler
from pipeline.study import Batch, Executor, Study, StudyFolder, Vacancy, Work
from pipeline.trial import Curve, Finished, TrialResult, TrialRunner, TrialSpec

_log = logging.getLogger(__name__)


class Search:
    """A study's trials: those its folder has, and those still to run. The caller has claimed the folder."""

    def __init__(
        self, study: Study, folder: StudyFolder, retry_failed: bool = False, choosers: Choosers = chooser
    ) -> None:
        if not folder.journal.exists() and folder.trials.exists() and folder.read_results():
            raise InputError(f"{folder.journal} is missing, and the study resumes from it; restore it or change --out")
        self._study = study
        self._folder = folder
        self._journal = Journal(folder.journal)
        recorded = self._journal.read()
        # The journal keeps a failure until its retry has ended, so an interruption loses nothing.
        retries = {one.key: one.spec for one in worth_retrying(study, recorded)} if retry_failed else {}
        self.n_retried = len(retries)
        self.results = [result for result in recorded if result.key not in retries]
        self._scheduler = Scheduler(study, self.results, retries.values(), choosers)
        folder.write_results(self.results)
        self._record([])  # the twins of what there is

    @property
    def is_done(self) -> bool:
        return self._scheduler.is_done

    def progress(self) -> list[Progress]:
        return self._scheduler.progress()

    def run(
        self,
        executor: Executor,
        runner: TrialRunner,
        on_curve: Callable[[TrialSpec, Curve], None],
        on_beat: Callable[[int], None],
    ) -> None:
        def next_batch(vacancy: Vacancy) -> Batch | None:
            if batch := self._scheduler.next_batch(vacancy):
                _log.debug("%s starts", ", ".join(spec.key for spec in batch.specs))
            return batch

        # A sampler's matrices are small, and between them BLAS threads would spin on the workers' cores.
        with threadpool_limits(1, "blas"):
            executor.run(Work(next_batch, self._record, on_curve, on_beat), runner, self._study.config.resources)

    def _record(self, arrived: Iterable[Finished]) -> None:
        """Files come before the journal, so that a recorded winner always has its weights."""
        kept = []
        for finished in self._with_twins(arrived):
            self._folder.write_files(finished)
            self._scheduler.finish(finished.result)
            kept.append(finished)
        if not (results := [finished.result for finished in kept]):
            return
        self._journal.record(results, self._study)
        self.results += results
        self._folder.append_results(results)
        for result, _, log in kept:
            details = "".join(f"\n{text.rstrip()}" for text in (result.note, log) if text)
            score = self._study.objective.score(result)
            _log.info("%s: %s in %.2f s, score %.4g%s", result.key, result.status, result.seconds, score, details)

    def _with_twins(self, arrived: Iterable[Finished]) -> Iterator[Finished]:
        """Each is followed by the records of other phases that it settles, once the scheduler has heard of it."""
        yield from self._twins()
        for finished in arrived:
            yield finished
            yield from self._twins()

    def _twins(self) -> Iterator[Finished]:
        for original, twin in self._scheduler.owed_twins():
            yield self._folder.read_files(original)._replace(result=twin)


def worth_retrying(study: Study, results: Sequence[TrialResult]) -> list[TrialResult]:
    """The failed trials for which the present config, and the present winners, still have a place."""
    failed = [result for result in results if result.status == "failed"]
    evidence = {n: Evidence(study, results, n) for n in set(map(study.size_of, failed)) & set(study.sample_sizes)}
    return [result for result in failed if (at := evidence.get(study.size_of(result))) and _is_wanted(result, at)]


def _is_wanted(result: TrialResult, evidence: Evidence) -> bool:
    study, config, setting = evidence.study, evidence.study.config, result.setting
    if (result.seed or 0) >= study.n_seeds(evidence.n_samples, result.phase):
        return False
    if result.baseline:
        return result.baseline in (config.baselines or ())
    if study.skip(result.n_samples, result.sizes):
        return False
    if result.phase == "search":
        return study.is_candidate(setting, result.n_samples)
    if result.phase == "profile":
        return study.is_profiled(result.n_samples)
    wanted = {"refit": evidence.best, "theorem": evidence.prescribed, "open": study.open_setting}
    return setting == wanted.get(result.phase, evidence.best if config.final_fit else None)
