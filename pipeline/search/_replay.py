"""A study's course on some number of workers, without any: the real scheduler against a simulated clock."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from pipeline.search._choosing import Choosers, chooser
from pipeline.search._durations import Durations
from pipeline.search._scheduler import Scheduler
from pipeline.study import Batch, Study, Vacancy
from pipeline.trial import TrialResult, TrialSpec

NODE_SLOTS = 32

# In seconds, as benchmarks/throughput.py and benchmarks/start.py measure them.
_DRIVER_PER_BATCH = 0.010
_DRIVER_PER_TRIAL = 0.001
_WORKER_START = 3.0

Train = Callable[[TrialSpec], TrialResult]
"""Gives a trial's record, with the seconds that it takes in one slot."""


@dataclass
class Replay:
    results: list[TrialResult] = field(default_factory=list)  # with their times by the simulated clock
    seconds: float = 0.0
    busy: float = 0.0  # seconds, summed over the slots
    driver: float = 0.0  # seconds for which it was busy


def replay(study: Study, slots: int, train: Train, choosers: Choosers = chooser) -> Replay:
    """On nodes of `NODE_SLOTS` slots. A batch goes to the emptiest, which leaves the least room for a wide one."""
    course, durations, order = Replay(), Durations(study), count()
    scheduler = Scheduler(study, [], choosers=choosers, clock=lambda: course.seconds)
    free = [min(NODE_SLOTS, slots - start) for start in range(0, slots, NODE_SLOTS)]
    running: list[tuple[float, int, int, int, list[TrialResult]]] = []  # the end, its order, the node and the slots
    n_idle = 0  # workers of one slot that have started

    def start(batch: Batch) -> None:
        nonlocal n_idle
        results = [train(spec) for spec in batch.specs]
        if batch.slots > 1:
            seconds = results[0].seconds / durations.speed_up(batch.specs[0], batch.slots)
            threads = batch.slots * study.config.resources.threads
            results = [results[0].model_copy(update={"seconds": seconds, "threads": threads})]
        is_reused = batch.slots == 1 and n_idle > 0
        seconds = sum(result.seconds for result in results)
        node = free.index(max(free))
        free[node] -= batch.slots
        n_idle = min(n_idle - is_reused, sum(free))
        course.busy += seconds * batch.slots
        end = course.seconds + seconds + (0 if is_reused else _WORKER_START)
        heapq.heappush(running, (end, next(order), node, batch.slots, results))

    def record(result: TrialResult) -> None:
        scheduler.finish(result)
        course.results.append(result.model_copy(update={"finished_at": course.seconds}))

    while True:
        while any(free) and (
            batch := scheduler.next_batch(Vacancy(slots, sum(free), max(free), min(slots, NODE_SLOTS)))
        ):
            start(batch)
        if not running:
            return course
        end, _, node, taken, results = heapq.heappop(running)
        overhead = _DRIVER_PER_BATCH + _DRIVER_PER_TRIAL * len(results)
        course.driver += overhead
        course.seconds = max(course.seconds, end) + overhead
        free[node] += taken
        n_idle += taken == 1
        for result in results:
            record(result)
        for _, twin in scheduler.owed_twins():
            record(twin.model_copy(update={"seconds": 0.0}))
