"""`hardmax run`: check everything, then search, mirror and report."""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from pipeline.cli._findings import print_findings, write_findings
from pipeline.cli._output import say
from pipeline.cli._progress import show_progress
from pipeline.core import InputError, __version__
from pipeline.search import Search, count_slots
from pipeline.study import Study, StudyFolder, load_config, prepare
from pipeline.tracking import Mirror, Store
from pipeline.trial import Curve, Setup, TrialSpec

_INTERRUPTED = 130


def run_study(name: str, overrides: Sequence[str], out: Path | None, tracking_uri: str | None, as_json: bool) -> int:
    """Returns the exit code. Bad input is raised before anything is written or started."""
    config = load_config(name, overrides)
    slots, store = count_slots(config.resources), Store.named(tracking_uri)
    study, setup = prepare(config)
    folder = StudyFolder(out or Path("runs", re.sub(r"[^\w.-]+", "-", config.name).strip("-.") or "study"))
    with folder.claimed(study) as study_id:
        search = Search(study, folder)
        say(study.facts.description, style="bold")
        _say_what_is_kept(folder, search)
        mirror = Mirror(store, study, study_id, _warn)
        finished = _train(search, study, setup, slots, mirror)
        mirror.update(search.results)
        summary = write_findings(folder, study, search.results)
        has_result = any(row.best and row.best.trials for row in summary.sizes)
        status = "KILLED" if not finished else "FINISHED" if has_result else "FAILED"
        mirror.close(summary.curves(), [folder.config, folder.trials, folder.summary, folder.report], status)

    if not finished:
        say(f"Stopped; finished trials are kept. To resume: {store.redact(shlex.join([_program(), *sys.argv[1:]]))}")
        return _INTERRUPTED
    print_findings(folder, study, summary, search.results, as_json)
    if not mirror.failed:
        say(f"Browse the runs: {_browse(store)}")
    if not has_result:
        say(f"error: no winner could be trained; {folder.trials} gives each cause under `note`", style="red")
    return 0 if has_result else 1


def _say_what_is_kept(folder: StudyFolder, search: Search) -> None:
    if search.results:
        say(f"{folder.path} has {len(search.results)} finished trials, which are kept.")
    if not search.is_done and (others := sorted({result.version for result in search.results} - {__version__})):
        _warn(
            f"hardmax {' and '.join(others)} trained some of them. This is {__version__}, whose learner gives other "
            "models for the same sizes, so the study will mix the two. For like with like, choose another --out."
        )


def _warn(message: str) -> None:
    say(f"warning: {message}", style="yellow")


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
