"""The live display: trials done, the best so far and the time left. Off a terminal, a line now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from pipeline.cli._output import clock, say, stderr
from pipeline.search import Progress

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def show_progress(read: Callable[[], list[Progress]], score_name: str) -> Iterator[Callable[[int], None]]:
    """Gives the function to call now and then, with the number of trials that can run at once."""
    display = _Display(read, score_name)
    if stderr.is_interactive:
        with Live(display, console=stderr, transient=True, refresh_per_second=2):
            yield display.update
    else:
        yield display.print_if_due
    display.update(None)
    say(f"{display.count()} in {clock(time.monotonic() - display.started)}")


class _Display:
    def __init__(self, read: Callable[[], list[Progress]], score_name: str) -> None:
        self.started = self._changed = time.monotonic()
        self._read = read
        self._score_name = score_name
        self._cells = read()
        self._slots: int | None = None
        self._printed = -float("inf")

    def update(self, slots: int | None) -> None:
        cells = self._read()
        if (cells, slots) != (self._cells, self._slots):
            self._cells, self._slots, self._changed = cells, slots, time.monotonic()

    def print_if_due(self, slots: int) -> None:
        if time.monotonic() - self._printed < _SECONDS_BETWEEN_LINES:
            return
        self.update(slots)
        if self._changed > self._printed:
            self._printed = time.monotonic()
            best = [f"{cell.best.score:.4f} at n={cell.n_samples}" for cell in self._cells if cell.best]
            so_far = f", best {self._score_name} so far {best[-1]}" if best else ""
            say(f"{self.count()}{so_far}, {self._time_left()}")

    def count(self) -> str:
        done, left = sum(cell.done for cell in self._cells), sum(cell.left for cell in self._cells)
        stopped, failed = sum(cell.stopped for cell in self._cells), sum(cell.failed for cell in self._cells)
        asides = [f"{count} {fate}" for count, fate in ((stopped, "stopped early"), (failed, "failed")) if count]
        return f"{done}/{done + left} trials done" + (f" ({', '.join(asides)})" if asides else "")

    def __rich__(self) -> RenderableType:
        table = Table("n", "", "trials", f"best {self._score_name}", "", box=None, pad_edge=False)
        for column in table.columns[:4]:
            column.justify = "right"
        for cell in self._cells:
            total = cell.done + cell.left
            best = (f"{cell.best.score:.4f}", str(cell.best.setting)) if cell.best else ()
            table.add_row(f"{cell.n_samples:,}", ProgressBar(total, cell.done, width=12), f"{cell.done}/{total}", *best)
        return Group(table, f"{self.count()} in {clock(time.monotonic() - self.started)}, {self._time_left()}")

    def _time_left(self) -> str:
        work = [cell.work_left for cell in self._cells if cell.work_left is not None]
        if self._slots == 0:
            return "waiting for a node that can run a trial"
        if not work or not self._slots:
            return "waiting for the first worker"
        left = clock(max(sum(work) / self._slots - (time.monotonic() - self._changed), 1))
        return f"about {left} left with {self._slots} at a time"
