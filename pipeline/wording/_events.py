"""A running study's events as plain lines, for a log or a notebook."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator

from pipeline.core import clock, printable
from pipeline.events import Advanced, CatchingUp, Embedded, Event, Failed, Resumed, Started, Tracked, Tracking, Warned
from pipeline.wording._phrases import counted, measured

_SECONDS_BETWEEN_LINES = 10
_CAUSES_SHOWN = 3


class EventLines:
    """A listener that words each event. Progress gets a line now and then, and a quick embedding none."""

    def __init__(self, say: Callable[[str, Event], None], how_to_retry: str = "") -> None:
        self._say = say
        self._how_to_retry = how_to_retry
        self._last: Advanced | None = None
        self._advanced_at = -math.inf
        self._embedded_at = time.monotonic()

    def __call__(self, event: Event) -> None:
        for line in self._lines(event):
            self._say(printable(line), event)

    def _lines(self, event: Event) -> Iterator[str]:
        now = time.monotonic()
        match event:
            case Started():
                yield f"{event.name}: {event.description}" if event.name else event.description
            case Resumed():
                yield from _of_resuming(event)
            case Embedded() if now - self._embedded_at > _SECONDS_BETWEEN_LINES:
                self._embedded_at = now
                yield f"{event.n_done:,}/{event.n_texts:,} texts embedded"
            case Advanced(is_last=True):
                self._last, self._advanced_at = None, -math.inf
                yield f"{trials_done(event)} in {clock(event.seconds)}"
            case Advanced(slots=int()) if now - self._advanced_at > _SECONDS_BETWEEN_LINES and self._is_news(event):
                self._last, self._advanced_at = event, now
                name = event.score_name
                best = [f"{measured(name, s.best.value(name))} at n={s.n_samples}" for s in event.sizes if s.best]
                so_far = f", best {name} so far {best[-1]}" if best else ""
                yield f"{trials_done(event)}{so_far}, {time_left(event)}"
            case Tracking():
                yield "MLflow: " + (
                    event.place if event.is_link else f"no server was named, so runs go to {event.place}"
                )
            case CatchingUp():
                left = counted(event.n_trials, "trial") if event.n_trials else "the report and the model"
                yield f"Waiting for MLflow to take {left}. If you stop here, the same command adds the rest."
            case Tracked() if event.model_uri:
                yield f"The winner in MLflow: {event.model_uri}"
            case Failed():
                yield from _of_failures(event, self._how_to_retry)
            case Warned():
                yield f"warning: {event.message}"

    def _is_news(self, event: Advanced) -> bool:
        return not self._last or (event.sizes, event.slots) != (self._last.sizes, self._last.slots)


def trials_done(event: Advanced) -> str:
    done, left = sum(size.done for size in event.sizes), sum(size.left for size in event.sizes)
    stopped, failed = sum(size.stopped for size in event.sizes), sum(size.failed for size in event.sizes)
    asides = [f"{count} {fate}" for count, fate in ((stopped, "stopped early"), (failed, "failed")) if count]
    return f"{done}/{done + left} trials done" + (f" ({', '.join(asides)})" if asides else "")


def time_left(event: Advanced, seconds_since: float = 0.0) -> str:
    work = [size.work_left for size in event.sizes if size.work_left is not None]
    if event.slots == 0:
        return "waiting for a node that can run a trial"
    if not work or not event.slots:
        return "waiting for the first worker"
    seconds = max(sum(work) / event.slots, *(size.longest_left for size in event.sizes))
    return f"about {clock(max(seconds - seconds_since, 1))} left with {event.slots} at a time"


def _of_resuming(event: Resumed) -> Iterator[str]:
    if event.n_kept:
        yield f"{event.folder} has {event.n_kept} finished trials, which are kept."
    if event.n_retried:
        yield f"Running {counted(event.n_retried, 'failed trial')} again."
    if event.changes:
        yield f"The config has changed: {'; '.join(event.changes)}."


def _of_failures(event: Failed, how_to_retry: str) -> Iterator[str]:
    yield f"{len(event.notes)} of {event.n_trials} trials failed:"
    causes = Counter(event.notes).most_common()
    yield from (f"  {count} x {note}" for note, count in causes[:_CAUSES_SHOWN])
    if others := sum(count for _, count in causes[_CAUSES_SHOWN:]):
        yield f"  {others} for other causes"
    if event.scripts:
        yield f"If the cure is to edit {' or '.join(event.scripts)}, that makes another study: give it another --out."
    yield f"Their tracebacks are in {event.logs}." + f" To run them again: {how_to_retry}" * event.can_retry
