"""How often the slopes' 95% intervals cover, on real fits, whose errors have heavy tails.

python benchmarks/intervals.py [--pool runs/intervals.csv] [--seeds 100]

`grow` is fitted to the rough (1, 1) task at each n, h and seed, with another function for each seed. That pool is kept,
and extended if it is short. Studies are then drawn from it with replacement, so the pool's own slope is their truth.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pipeline.analysis._bands import _centroid, _over_the_least
from pipeline.analysis._bootstrap import Bootstrap, log_slope, t_interval
from pipeline.core import Sizes
from pipeline.study import StudyConfig, prepare
from pipeline.trial import TrialSpec

HEADS = {250: [1, 2, 3, 4, 6], 1000: [2, 3, 4, 6, 8, 11], 4000: [3, 4, 6, 8, 11, 16]}
DESIGNS = [[5, 5, 5], [10, 10, 10], [16, 16, 16], [80, 30, 16]]
N_STUDIES = 1000


def extend(path, n_seeds):
    _, runner = prepare(StudyConfig.model_validate({"name": "coverage", "task": {"kind": "rough", "draws": 100}}))
    n_done = pd.read_csv(path).seed.nunique() if path.exists() else 0
    for seed in range(n_done, n_seeds):
        specs = [TrialSpec("profile", n, Sizes(h, 1, 3, 2048, 128), seed) for n, heads in HEADS.items() for h in heads]
        rows = pd.DataFrame([runner.run(spec).result.model_dump() for spec in specs])
        assert (rows.status == "complete").all(), set(rows.note)
        rows[["n_samples", "h", "seed", "root_l2", "excess_risk"]].to_csv(path, mode="a", header=not seed, index=False)


def slopes(pool, best, seeds):
    """The resampled slope of each quantity. `seeds` are those of each n, and a shorter list begins a longer one."""
    bootstrap, figures = Bootstrap(max(map(len, seeds.values()))), {"h": {}, "root_l2": {}, "excess_risk": {}}

    def mean(values, n):
        return bootstrap.mean(dict(enumerate(values[seeds[n]])))

    for n, (squares, excesses) in pool.items():
        risks = np.column_stack([mean(of_h, n) for of_h in squares])
        heads = np.array(HEADS[n])
        figures["h"][n] = _centroid(heads, heads, _over_the_least(risks))
        figures["root_l2"][n], figures["excess_risk"][n] = risks[:, best[n]] ** 0.5, mean(excesses[best[n]], n)
    return {name: log_slope(values) for name, values in figures.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pool", type=Path, default=Path("runs/intervals.csv"))
    parser.add_argument("--seeds", type=int, default=100)
    arguments = parser.parse_args()
    arguments.pool.parent.mkdir(exist_ok=True)
    with threadpool_limits(1):
        extend(arguments.pool, arguments.seeds)
    fits = pd.read_csv(arguments.pool)
    tables = {n: rows.pivot(index="h", columns="seed") for n, rows in fits.groupby("n_samples")}
    pool = {n: (table.root_l2.to_numpy() ** 2, table.excess_risk.to_numpy()) for n, table in tables.items()}
    best = {n: squares.mean(axis=1).argmin() for n, (squares, _) in pool.items()}
    n_seeds, rng = fits.seed.nunique(), np.random.default_rng(0)
    truth = {name: slope[0] for name, slope in slopes(pool, best, dict.fromkeys(pool, np.arange(n_seeds))).items()}
    outliers = np.mean([squares[best[n]] > 2.5 * np.median(squares[best[n]]) for n, (squares, _) in pool.items()])
    print(f"{len(fits):,} fits. At the best h, {outliers:.1%} have over 2.5 times the median squared error.")
    print("The pool's slopes:", ", ".join(f"{name} {slope:+.3f}" for name, slope in truth.items()))
    for design in DESIGNS:
        covered, widths = {name: [] for name in truth}, {name: [] for name in truth}
        for _ in range(N_STUDIES):
            drawn = rng.integers(n_seeds, size=max(design))
            for name, slope in slopes(pool, best, {n: drawn[:S] for n, S in zip(pool, design, strict=True)}).items():
                if (interval := t_interval(slope, min(design))).low is not None:
                    covered[name].append(interval.low < truth[name] < interval.high)
                    widths[name].append(interval.high - interval.estimate)
        print(design, *(f"{name} {np.mean(covered[name]):.1%} (±{np.median(widths[name]):.3f})" for name in truth))


if __name__ == "__main__":
    main()
