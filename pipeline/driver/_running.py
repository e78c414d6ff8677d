"""Running the studies of a config: check everything, then search, mirror and report."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.analysis import winning_trial
from pipeline.core import StudyError, __version__, heed_signals
from pipeline.driver._destination import refuse_to_overwrite
from pipeline.driver._logs import LogFile, logging_to
from pipeline.driver._reports import Report, report_on, write_findings
from pipeline.events import (
    Advanced,
    CatchingUp,
    Embedded,
    Failed,
    Listener,
    Resumed,
    Started,
    Tracked,
    Tracking,
    Warned,
)
from pipeline.report import Findings
from pipeline.search import Search, check_sampler, chooser, worth_retrying
from pipeline.study import (
    Executor,
    SamplerClass,
    Study,
    StudyFolder,
    Suite,
    check_pretrained,
    idle_gpu,
    prepare,
    with_states,
)
from pipeline.tracking import Ending, Mirror, Store, remember_store
from pipeline.trial import TrialRunner
from pipeline.wording import on_idling, phrases

_SECONDS_BETWEEN_EVENTS = 0.5

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    suite: Suite
    root: Path
    store: Store
    executor: Executor
    retry_failed: bool = False
    copies: Mapping[str, Mapping[str, Path]] = field(default_factory=dict)  # of a study's files, if they are elsewhere
    samplers: Sequence[Any] = ()  # those that were given from Python, to which `search.sampler.object` points


def run_suite(request: Request, listener: Listener, on_report: Callable[[Report], None] = lambda report: None) -> None:
    """Run, resume or extend each study. `on_report` gets the findings at once, while MLflow may still be catching up.

    Raises InputError before anything is written or started, WorkerError if a machine can train nothing, and, after
    all else is done, StudyError if some sample size has no winner.
    """
    studies = _checked(request)
    is_lone = "" in request.suite.configs
    found = {}
    for folder, (study, runner) in studies.items():
        changes = folder.changes(study)
        with folder.claimed(study) as study_id, logging_to(LogFile(folder.log("study"))):
            remember_store(folder, request.store)
            listener(Started(study.facts.description, None if is_lone else study.config.name))
            run = _StudyRun(request, folder, study, study_id, listener)
            found[folder] = run.to_the_end(runner, changes, on_report if is_lone else lambda report: None)
    if not is_lone:
        on_report(report_on([folder.path for folder in studies], request.root, lambda text: listener(Warned(text))))
    for folder, findings in found.items():
        if failed := [result for result in findings.results if result.status == "failed"]:
            study, notes = findings.study, [result.note for result in failed]
            can_retry = bool(worth_retrying(study, findings.results))
            scripts = [path.name for path in study.config.files.values() if path.suffix == ".py"]
            listener(Failed(notes, len(findings.results), folder.logs, can_retry, scripts))
    if problems := [problem for folder, findings in found.items() if (problem := _lack_of_winners(folder, findings))]:
        raise StudyError(" ".join(problems))


def describe_os_error(error: OSError, root: Path) -> str:
    """Such as a full disk, whose error names no file."""
    return f"{error.filename or root}: {error.strerror}" if error.strerror else str(error)


def _checked(request: Request) -> dict[StudyFolder, tuple[Study, TrialRunner]]:
    studies = {}
    for member, config in request.suite.configs.items():
        folder = StudyFolder(request.root / member)
        studies[folder] = prepare(folder.continuing(config), request.copies.get(member))
        folder.check(study := studies[folder][0])
        if isinstance(study.config.search.sampler, SamplerClass) and _has_searches_left(study, folder):
            check_sampler(study, request.samplers)
    # A finished study may only be here for its report or for MLflow, and then needs no GPU.
    if request.executor.address or not all(folder.manifest.exists() for folder in studies):
        request.executor.check([config.resources for config in request.suite.configs.values()])
    for new in (folder for folder in studies if not folder.manifest.exists()):
        check_pretrained(*studies[new])
    if "" not in request.suite.configs:
        refuse_to_overwrite(StudyFolder(request.root))
    return studies


def _has_searches_left(study: Study, folder: StudyFolder) -> bool:
    results = folder.read_results() if folder.trials.exists() else []
    return any(len(study.searched(results, n)) < study.n_search_trials(n) for n in study.sample_sizes)


class _StudyRun:
    """One study, in a folder that has been claimed for it."""

    def __init__(self, request: Request, folder: StudyFolder, study: Study, study_id: str, listener: Listener) -> None:
        self._request, self._folder, self._study, self._listener = request, folder, study, listener
        choosers = partial(chooser, objects=request.samplers, warn=self._warn)
        self._search = Search(study, folder, request.retry_failed, choosers)
        self._mirror = Mirror(
            request.store, study, folder, study_id, self._warn, lambda link: listener(Tracking(link, True))
        )

    def to_the_end(self, runner: TrialRunner, changes: list[str], on_report: Callable[[Report], None]) -> Findings:
        self._introduce(changes)
        with self._mirror:
            findings = self._find(runner)
            on_report(Report(self._folder, findings))
            self._close_mirror(self._ending(findings))
        if self._mirror.is_whole:
            self._listener(Tracked(self._mirror.model_uri, self._mirror.link))
        return findings

    def _find(self, runner: TrialRunner) -> Findings:
        folder, study, search = self._folder, self._study, self._search
        try:
            if not search.is_done:
                self._train(with_states(study, runner, folder, self._request.executor, self._on_embedding, self._warn))
            findings = write_findings(folder, study, search.results, self._warn)
            folder.write_costs(study)
        except (KeyboardInterrupt, Exception) as error:
            _log.info("the study was cut short by %s", type(error).__name__, exc_info=isinstance(error, Exception))
            self._close_mirror(Ending("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"))
            raise
        return findings

    def _ending(self, findings: Findings) -> Ending:
        folder, winner = self._folder, winning_trial(self._study, findings.results)
        return Ending(
            "FAILED" if _lack_of_winners(folder, findings) else "FINISHED",
            findings.summary.curves(),
            findings.summary.model_dump(),
            [folder.report, folder.summary, folder.config, folder.trials, folder.figures, folder.tables],
            folder.model(winner.key) if winner and folder.model(winner.key).exists() else None,
        )

    def _close_mirror(self, ending: Ending) -> None:
        self._mirror.close(ending, lambda n_trials: self._listener(CatchingUp(n_trials)))

    def _introduce(self, changes: list[str]) -> None:
        search, store = self._search, self._request.store
        _log.info("hardmax %s runs %s, with %d trials done", __version__, self._study.config.name, len(search.results))
        for change in changes:
            _log.info("%s", change)
        if search.results or search.n_retried or changes:
            self._listener(Resumed(self._folder.path, len(search.results), search.n_retried, changes))
        if not search.is_done and any(result.version == "0.1.0" for result in search.results):
            self._warn(
                f"hardmax 0.1.0 trained some of them. This is {__version__}, whose learner gives other "
                "models for the same sizes, so the study will mix the two. For like with like, choose another --out."
            )
        elif (
            not search.is_done
            and self._study.facts.bayes_risk is None
            and any(one.had_32_levels for one in search.results)
        ):
            self._warn(
                "an earlier release trained some of them. It kept only 32 levels of a category, and gave the baselines "
                "the encoder's inputs, so the study will mix two ways. For like with like, choose another --out."
            )
        if not search.is_done and (idle := idle_gpu(self._study)):
            self._warn(on_idling(idle))
        if self._request.executor.address and not store.front_page:
            self._listener(Tracking(store.redact(store.uri), False))

    def _train(self, runner: TrialRunner) -> None:
        search, score_name = self._search, self._study.objective.measure
        began, told = time.monotonic(), -float("inf")

        def on_beat(slots: int) -> None:
            nonlocal told
            heed_signals()
            if time.monotonic() - told > _SECONDS_BETWEEN_EVENTS:
                told = time.monotonic()
                self._listener(Advanced(search.progress(), score_name, slots, told - began))

        self._listener(Advanced(search.progress(), score_name, None, 0.0))
        search.run(self._request.executor, runner, self._mirror.follow, on_beat)
        self._listener(Advanced(search.progress(), score_name, 0, time.monotonic() - began, is_last=True))

    def _on_embedding(self, n_done: int, n_texts: int) -> None:
        heed_signals()
        self._listener(Embedded(n_done, n_texts))

    def _warn(self, message: str) -> None:
        _log.warning("%s", message)
        self._listener(Warned(message))


def _lack_of_winners(folder: StudyFolder, findings: Findings) -> str:
    """Which sample sizes have no best setting with a test score, and the first cause. Empty if all have one."""
    if not (lacking := [row for row in findings.summary.sizes if not (row.best and row.best.trials)]):
        return ""
    sizes = [row.n_samples for row in lacking]
    own = (one for one in findings.results if one.n_samples in sizes and one.phase in ("search", "refit"))
    cause = next((one.note for one in own if one.status == "failed" or one.is_skipped), "")
    return (
        f"no winner could be trained for {phrases.at(sizes)}{f' ({cause})' * bool(cause)}; "
        f"{folder.trials} gives each cause under `note`."
    )
