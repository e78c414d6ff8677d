"""`hardmax run`: check everything, then search, mirror and report."""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pipeline.cli._destination import refuse_to_overwrite
from pipeline.cli._findings import print_findings, report_on, write_findings
from pipeline.cli._output import say, warn
from pipeline.cli._progress import show_progress
from pipeline.core import InputError, __version__
from pipeline.search import Search, count_slots
from pipeline.study import Study, StudyFolder, load_suite, prepare
from pipeline.tracking import Mirror, Store
from pipeline.trial import Curve, Setup, TrialSpec

_INTERRUPTED = 130


class _Job(NamedTuple):
    folder: StudyFolder
    slots: int
    study: Study
    setup: Setup


def run_suite(name: str, overrides: Sequence[str], out: Path | None, tracking_uri: str | None, as_json: bool) -> int:
    """Returns the exit code. Bad input is raised before anything is written or started."""
    suite = load_suite(name, overrides)
    root = out or Path("runs", re.sub(r"[^\w.-]+", "-", suite.name).strip("-.") or "study")
    store, jobs = Store.named(tracking_uri), []
    for member, config in suite.configs.items():
        folder = StudyFolder(root / member)
        jobs.append(_Job(folder, count_slots(config.resources), *prepare(folder.continuing(config))))
    if "" in suite.configs:
        return _run_study(jobs[0], store, "json" if as_json else "table")
    refuse_to_overwrite(StudyFolder(root))
    worst = 0
    for job in jobs:
        if (code := _run_study(job, store, None)) == _INTERRUPTED:
            return code
        worst = max(worst, code)
    report_on([job.folder.path for job in jobs], root, as_json)
    return worst


def _run_study(job: _Job, store: Store, output: Literal["table", "json"] | None) -> int:
    folder, slots, study, setup = job
    with folder.claimed(study) as study_id:
        search = Search(study, folder)
        say(study.facts.description if output else f"{study.config.name}: {study.facts.description}", style="bold")
        _say_what_is_kept(folder, search)
        mirror = Mirror(store, study, study_id, warn)
        finished = _train(search, study, setup, slots, mirror)
        mirror.update(search.results)
        summary = write_findings(folder, study, search.results)
        has_result = any(row.best and row.best.trials for row in summary.sizes)
        status = "KILLED" if not finished else "FINISHED" if has_result else "FAILED"
        mirror.close(
            summary.curves(),
            [folder.config, folder.trials, folder.summary, folder.report, folder.figures, folder.tables],
            status,
            summary.model_dump(),
        )

    if not finished:
        say(f"Stopped; finished trials are kept. To resume: {store.redact(shlex.join([_program(), *sys.argv[1:]]))}")
        return _INTERRUPTED
    if output:
        print_findings(folder, study, summary, search.results, output == "json")
    if mirror.is_whole:
        say(f"Browse the runs: {_browse(store)}")
    if not has_result:
        say(f"error: no winner could be trained; {folder.trials} gives each cause under `note`", style="red")
    return 0 if has_result else 1


def _say_what_is_kept(folder: StudyFolder, search: Search) -> None:
    if search.results:
        say(f"{folder.path} has {len(search.results)} finished trials, which are kept.")
    if not search.is_done and any(result.version == "0.1.0" for result in search.results):
        warn(
            f"hardmax 0.1.0 trained some of them. This is {__version__}, whose learner gives other "
            "models for the same sizes, so the study will mix the two. For like with like, choose another --out."
        )


def _train(search: Search, study: Study, setup: Setup, slots: int, mirror: Mirror) -> bool:
    """Whether the search ran to its end."""
    if search.is_done:
        return True
    try:
        with show_progress(search.progress(), study.score_name, slots) as show:

            def on_result() -> None:
                mirror.update(search.results)
                show(search.progress())

            def on_curve(spec: TrialSpec, curve: Curve) -> None:
                mirror.update(search.results)
                mirror.follow(spec, curve)

            search.run(setup, slots, on_result, on_curve)
    except KeyboardInterrupt:
        return False
    except InputError:
        mirror.close({}, [], "FAILED")
        raise
    return True


def _program() -> str:
    """As the user can type it: .venv/bin/hardmax after `make run`, which activates nothing."""
    return sys.argv[0] if Path(sys.argv[0]).name == "hardmax" and not shutil.which("hardmax") else "hardmax"


def _browse(store: Store) -> str:
    if store.is_server:
        return store.redact(store.uri)
    return shlex.join([_program(), "ui", *([] if store.is_default else ["--tracking-uri", store.redact(store.uri)])])
