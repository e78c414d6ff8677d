"""How much faster more workers make a study: the real scheduler and a simulated clock, on recorded durations.

python benchmarks/replay.py           replay
python benchmarks/replay.py record    time the fits that replay.csv lacks, which takes about half an hour

A trial takes its estimated time, times the ratio of measurement to estimate of one of the three most similar
recorded fits. The scheduler is not told that ratio. Scores are made up, as for `hardmax plan`.
"""

import csv
import math
import random
import sys
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from pipeline.core import Setting, Sizes
from pipeline.planning._forecast import replay_of_estimates
from pipeline.search import Durations
from pipeline.study import load_suite, prepare
from pipeline.trial import TrialSpec

RECORDS = Path(__file__).with_suffix(".csv")
STUDIES = {"six-sizes": str(RECORDS.with_name("six-sizes.yaml")), "cluster": "cluster"}
WORKERS = (2, 16, 64, 256, 1024)
LONGEST_RECORDED = 300  # estimated seconds


def opened(name):
    return prepare(load_suite(STUDIES[name], []).configs[""])


def recorded():
    with RECORDS.open() as file:
        return {(row["study"], row["key"]): float(row["seconds"]) for row in csv.DictReader(file)}


def to_record(study):
    """At each n: the theorem's setting, the baselines, and a few values of h with room to use them."""
    for seed, n in enumerate(study.sample_sizes):
        best = study.likely_best(n)
        settings = [Setting(Sizes(h, *best[1:])) for h in (4, 16, 45, 128, 256)]
        specs = [TrialSpec.of("profile", n, setting, seed) for setting in settings]
        specs += [TrialSpec.of("theorem", n, study.theorem_setting(n, None), seed)]
        specs += [TrialSpec.of_baseline(name, n, seed) for name in study.config.baselines]
        longest = min(LONGEST_RECORDED, study.config.limits.seconds)
        yield from (spec for spec in specs if Durations(study).estimate(spec) <= longest)


def record(name):
    (study, runner), done = opened(name), recorded()
    runner.warm_up()
    for spec in to_record(study):
        if (name, spec.key) not in done:
            start = time.process_time()
            assert runner.run(spec).result.status == "complete"
            with RECORDS.open("a") as file:
                print(name, spec.key, f"{time.process_time() - start:.3f}", sep=",", file=file)


def measured_over_estimated(study, name):
    estimate, seconds = Durations(study).estimate, recorded()
    known = {spec: seconds[name, spec.key] / estimate(spec) for spec in to_record(study) if (name, spec.key) in seconds}

    def ratio(spec):
        def distance(other):
            is_alike = (other.baseline, other.phase == "theorem") == (spec.baseline, spec.phase == "theorem")
            apart = abs(math.log(other.n_samples / spec.n_samples)) + abs(math.log(estimate(other) / estimate(spec)))
            return not is_alike, apart

        return known[random.Random(spec.key).choice(sorted(known, key=distance)[:3])]

    return ratio


def replay(name):
    study, _ = opened(name)
    ratio = measured_over_estimated(study, name)
    alone = replay_of_estimates(study, 1, ratio)
    longest = max(result.seconds for result in alone.results)
    print(f"{name}: {len(alone.results)} trials take one worker {alone.seconds:,.0f} s, the longest {longest:,.0f} s")
    for workers in WORKERS:
        course, planned = (replay_of_estimates(study, workers, *given) for given in ([ratio], []))
        print(
            f"  {workers} workers: {course.seconds:,.0f} s, {alone.seconds / course.seconds:.1f} times as fast; "
            f"{planned.seconds:,.0f} s on estimates alone"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        for name in STUDIES:
            (record if sys.argv[1:] == ["record"] else replay)(name)
