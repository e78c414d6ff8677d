"""The live display: trials done, the best so far and the time left. Off a terminal, a line now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from pipeline.cli._output import say, stderr
from pipeline.search import Progress

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def show_progress(cells: list[Progress], score_name: str, slots: int) -> Iterator[Callable[[list[Progress]], None]]:
    """Gives the function to call whenever there is news."""
    display = _Display(cells, score_name, slots)
    if stderr.is_interactive:
        with Live(display, console=stderr, transient=True, refresh_per_second=2):
            yield display.update
    else:
        yield display.update_and_print
    say(f"{display.count()} in {_clock(time.monotonic() - display.started)}")


class _Display:
    def __init__(self, cells: list[Progress], score_name: str, slots: int) -> None:
        self.started = time.monotonic()
        self._score_name = score_name
        self._slots = slots
        self._printed = -float("inf")
        self.update(cells)

    def update(self, cells: list[Progress]) -> None:
        self._cells, self._updated = cells, time.monotonic()

    def update_and_print(self, cells: list[Progress]) -> None:
        self.update(cells)
        if self._updated - self._printed >= _SECONDS_BETWEEN_LINES:
            self._printed = self._updated
            best = [f"{cell.best.score:.4f} at n={cell.n_samples}" for cell in cells if cell.best]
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
        return Group(table, f"{self.count()} in {_clock(time.monotonic() - self.started)}, {self._time_left()}")

    def _time_left(self) -> str:
        work = [cell.work_left for cell in self._cells if cell.work_left is not None]
        if not work:
            return "starting the workers"
        return f"about {_clock(max(sum(work) / self._slots - (time.monotonic() - self._updated), 1))} left"


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"
