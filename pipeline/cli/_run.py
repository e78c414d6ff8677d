"""`hardmax run`: a study's events on the terminal, and its end as an exit code."""

import logging
import shlex
import sys
from collections.abc import Callable
from contextlib import closing, nullcontext, redirect_stdout
from functools import partial

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from pipeline.cli._output import program, say, stderr
from pipeline.cli._terminal import print_report
from pipeline.core import INTERRUPTED, StudyError, clock, insist_on_stopping
from pipeline.driver import Report, Request, describe_os_error, logging_to, run_suite
from pipeline.events import Advanced, Event, Failed, Started, Tracked, Warned
from pipeline.tracking import Store
from pipeline.wording import EventLines, phrases, time_left, trials_done

_STYLES = {Started: "bold", Warned: "yellow", Failed: "yellow"}
_RETRY = " --retry-failed"

Say = Callable[[str, Event | None], None]
"""Prints a line about an event, or with None about why the study has ended."""


def _styled(line: str, event: Event | None) -> None:
    say(line, _STYLES.get(type(event)) if event else "red")


def run_and_show(request: Request, command: str, as_json: bool, verbose: bool, tell: Say = _styled) -> int:
    """Returns the exit code. `command` is the one that resumes the study."""
    farewell = partial(tell, f"Stopped; finished trials are kept. To resume: {command}", None)
    insist_on_stopping(farewell)
    display = _Display(request.store, EventLines(tell, command + _RETRY * (not request.retry_failed)))
    results = sys.stdout

    def on_report(report: Report) -> None:
        with redirect_stdout(results):
            print_report(report, as_json)

    try:
        # Ray prints some news of a cluster to stdout, which is for results alone.
        with logging_to(_Verbose()) if verbose else nullcontext(), closing(display), redirect_stdout(sys.stderr):
            run_suite(request, display, on_report)
    except KeyboardInterrupt:
        farewell()
        return INTERRUPTED
    except StudyError as error:
        tell(f"error: {error}", None)
        return 1
    except OSError as error:
        cause = describe_os_error(error, request.root)
        tell(f"error: {cause}. Finished trials are kept; mend that, then resume: {command}", None)
        return 1
    return 0


class _Verbose(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record), "dim")


class _Display:
    """On a terminal, progress is a table that is redrawn. All else is lines."""

    def __init__(self, store: Store, lines: EventLines) -> None:
        self._store = store
        self._lines = lines
        self._shown: Advanced | None = None
        self._changed_at = 0.0  # when a trial last ended, in the event's seconds
        self._live = Live(self, console=stderr, transient=True, auto_refresh=False, redirect_stdout=False)

    def __call__(self, event: Event) -> None:
        if isinstance(event, Advanced) and stderr.is_interactive and not event.is_last:
            self._draw(event)
            return
        if isinstance(event, Advanced):
            self.close()
        self._lines(event)
        if isinstance(event, Tracked):
            say(f"Browse the runs: {event.link or self._how_to_browse()}")

    def close(self) -> None:
        self._live.stop()

    def _draw(self, event: Advanced) -> None:
        if not self._shown or event.sizes != self._shown.sizes:
            self._changed_at = event.seconds
        self._shown = event
        self._live.start()
        self._live.refresh()

    def __rich__(self) -> RenderableType:
        if not (event := self._shown):
            return ""
        name = event.score_name
        table = Table("n", "", "trials", f"best {name}", "", box=None, pad_edge=False)
        for column in table.columns[:4]:
            column.justify = "right"
        for size in event.sizes:
            total = size.done + size.left
            best = (phrases.measured(name, size.best.value(name)), str(size.best.setting)) if size.best else ()
            table.add_row(f"{size.n_samples:,}", ProgressBar(total, size.done, width=12), f"{size.done}/{total}", *best)
        left = time_left(event, event.seconds - self._changed_at)
        return Group(table, f"{trials_done(event)} in {clock(event.seconds)}, {left}")

    def _how_to_browse(self) -> str:
        uri = self._store.redact(self._store.uri)
        if self._store.is_server:
            return uri
        return shlex.join([program(), "ui", *([] if self._store.is_default else ["--tracking-uri", uri])])
