"""`hardmax run`: check everything, then search, mirror and report."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from pipeline.analysis import winning_trial
from pipeline.cli._destination import refuse_to_overwrite
from pipeline.cli._embedding import embedding_progress
from pipeline.cli._findings import print_findings, report_on, write_findings
from pipeline.cli._output import MLFLOW_LINE, program, say, warn
from pipeline.cli._progress import show_progress
from pipeline.cli._signals import INTERRUPTED, heed_signals, insist_on_stopping
from pipeline.cluster import Cluster
from pipeline.core import __version__
from pipeline.search import Search
from pipeline.study import Study, StudyFolder, Suite, check_pretrained, prepare, with_states
from pipeline.tracking import Mirror, Store
from pipeline.trial import Curve, TrialRunner, TrialSpec


@dataclass(frozen=True)
class Request:
    suite: Suite
    root: Path
    store: Store
    cluster: Cluster
    command: str  # which resumes it
    as_json: bool = False
    copies: Mapping[str, Mapping[str, Path]] = field(default_factory=dict)  # of a study's files, if they are elsewhere


def run_suite(request: Request) -> int:
    """Returns the exit code. Bad input is raised before anything is written or started."""
    farewell = partial(say, f"Stopped; finished trials are kept. To resume: {request.command}")
    insist_on_stopping(farewell)
    try:
        return _run_studies(request)
    except KeyboardInterrupt:
        farewell()
        return INTERRUPTED
    except OSError as error:
        cause = f"{error.filename or request.root}: {error.strerror}" if error.strerror else error
        say(f"error: {cause}. Finished trials are kept; mend that, then resume: {request.command}", style="red")
        return 1


def _run_studies(request: Request) -> int:
    studies = {}
    for member, config in request.suite.configs.items():
        folder = StudyFolder(request.root / member)
        studies[folder] = prepare(folder.continuing(config), request.copies.get(member))
        folder.check(studies[folder][0])
    # A finished study may only be here for its report or for MLflow, and then needs no GPU.
    if request.cluster.address or not all(folder.manifest.exists() for folder in studies):
        request.cluster.check([config.resources for config in request.suite.configs.values()])
    for new in (folder for folder in studies if not folder.manifest.exists()):
        check_pretrained(*studies[new])
    if "" in request.suite.configs:
        return _run_study(request, folder, *studies[folder], "json" if request.as_json else "table")
    refuse_to_overwrite(StudyFolder(request.root))
    worst = max(_run_study(request, folder, *studies[folder], None) for folder in studies)
    report_on([folder.path for folder in studies], request.root, request.as_json)
    return worst


def _run_study(
    request: Request, folder: StudyFolder, study: Study, runner: TrialRunner, output: Literal["table", "json"] | None
) -> int:
    with folder.claimed(study) as study_id:
        search = Search(study, folder)
        say(study.facts.description if output else f"{study.config.name}: {study.facts.description}", style="bold")
        _say_what_is_kept(folder, search)
        mirror = Mirror(request.store, study, study_id, warn, lambda link: say(MLFLOW_LINE + link))
        if request.cluster.address and not request.store.front_page:
            say(f"{MLFLOW_LINE}no server was named, so runs go to {request.store.redact(request.store.uri)}")
        try:
            if not search.is_done:
                _train(search, study, with_states(study, runner, folder, embedding_progress()), request.cluster, mirror)
            mirror.update(search.results)
            summary = write_findings(folder, study, search.results)
        except KeyboardInterrupt:
            mirror.update(search.results)
            mirror.close({}, [], "KILLED")
            raise
        except Exception:
            mirror.update(search.results)
            mirror.close({}, [], "FAILED")
            raise
        if output:
            print_findings(folder, study, summary, search.results, output == "json")
        has_result = any(row.best and row.best.trials for row in summary.sizes)
        mirror.close(
            summary.curves(),
            [folder.config, folder.trials, folder.summary, folder.report, folder.figures, folder.tables],
            "FINISHED" if has_result else "FAILED",
            summary.model_dump(),
            _winner(folder, study, search),
        )
    if mirror.model_uri:
        say(f"The winner in MLflow: {mirror.model_uri}")
    if mirror.is_whole:
        say(f"Browse the runs: {mirror.link or _browse(request.store)}")
    if not has_result:
        say(f"error: no winner could be trained; {folder.trials} gives each cause under `note`", style="red")
    return 0 if has_result else 1


def _winner(folder: StudyFolder, study: Study, search: Search) -> Path | None:
    trial = winning_trial(study, search.results)
    return folder.model(trial.key) if trial and folder.model(trial.key).exists() else None


def _say_what_is_kept(folder: StudyFolder, search: Search) -> None:
    if search.results:
        say(f"{folder.path} has {len(search.results)} finished trials, which are kept.")
    if not search.is_done and any(result.version == "0.1.0" for result in search.results):
        warn(
            f"hardmax 0.1.0 trained some of them. This is {__version__}, whose learner gives other "
            "models for the same sizes, so the study will mix the two. For like with like, choose another --out."
        )


def _train(search: Search, study: Study, runner: TrialRunner, cluster: Cluster, mirror: Mirror) -> None:
    with show_progress(search.progress, study.score_name) as show:

        def on_beat(slots: int) -> None:
            heed_signals()
            mirror.update(search.results)
            show(slots)

        def on_curve(spec: TrialSpec, curve: Curve) -> None:
            mirror.update(search.results)
            mirror.follow(spec, curve)

        search.run(cluster, runner, on_curve, on_beat)


def _browse(store: Store) -> str:
    if store.is_server:
        return store.redact(store.uri)
    return shlex.join([program(), "ui", *([] if store.is_default else ["--tracking-uri", store.redact(store.uri)])])
