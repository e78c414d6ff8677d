"""What the mirror costs as a store grows, and how long MLflow's UI then takes. Needs Playwright, and chromium on PATH.

python benchmarks/ui.py FOLDER [--trials 5000]

The trials are made up. The store in FOLDER is kept, and a second call only reads it.
"""

import argparse
import random
import shutil
import socket
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from pipeline.core import Sizes
from pipeline.study import StudyConfig, prepare
from pipeline.tracking import Mirror, Store, serve
from pipeline.trial import TrialResult, TrialSpec

SIZES = [250, 500, 1000, 2000, 4000]
RISKS = ("misclassification_risk", "excess_risk", "excess_risk_se", "root_l2", "brier", "train_mse", "bayes_risk")
OFFLINE = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def made_up(count):
    rng = random.Random(0)
    for i in range(count):
        spec = TrialSpec("search", SIZES[i % 5], Sizes(rng.randint(1, 64), 1, rng.randint(1, 4), 20 + i, 64))
        figures = {name: rng.random() for name in RISKS}
        yield TrialResult.of(spec, status="complete", nnz=20, h_used=1, seconds=1, finished_at=1.7e9 + i, **figures)


def fill(store, study, results):
    store.client()  # turns off MLflow's telemetry before the import
    from pipeline.tracking._runs import Runs

    runs = Runs(store, study, "benchmark", results, time.time())
    for start in range(0, len(results), 500):
        batch, cpu = results[start : start + 500], time.process_time()
        for result in batch:
            runs.add(result)
        cost = 1000 * (time.process_time() - cpu) / len(batch)
        print(f"up to {start + len(batch)} trials: {cost:.1f} ms of CPU a trial", flush=True)


def resume(store, study, results):
    start, mirror = time.perf_counter(), Mirror(store, study, "benchmark", print)
    mirror.update(results)
    mirror.close({}, [], "FINISHED")
    print(f"comparing the full store with the results: {time.perf_counter() - start:.1f} s")


def browse(browser, link, best):
    """Seconds for each step, in a new profile."""
    page, seconds = browser.new_page(viewport={"width": 1600, "height": 900}), {}
    page.set_default_timeout(120_000)

    def step(name, act, shown):
        start = time.perf_counter()
        act()
        shown.first.wait_for()
        seconds[name] = time.perf_counter() - start

    top = page.locator(".ag-row[row-index='0']")
    header = page.get_by_role("columnheader").get_by_text("misclassification_risk").first
    step("open the link", lambda: page.goto(link), top.get_by_role("link", name="benchmark"))
    step("sort by misclassification risk", header.click, top.get_by_role("link", name="search n="))
    step("reverse the order", header.click, top.get_by_role("link", name=f"n={best.n_samples} {best.setting}"))
    page.goto("about:blank")
    chart = link.replace("-trials", "-compare") + "&compareRunsMode=CHART"
    step("open the parallel coordinates", lambda: page.goto(chart), page.locator(".parcoords .dimension"))
    page.close()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=5000)
    arguments = parser.parse_args()
    study, _ = prepare(StudyConfig.model_validate({"name": "benchmark", "task": {"kind": "cross"}, "sizes": SIZES}))
    store, results = Store.named(f"sqlite:///{arguments.folder}/mlflow.db"), list(made_up(arguments.trials))
    if not store.file.exists():
        fill(store, study, results)
    resume(store, study, results)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    best = min(results, key=lambda result: result.misclassification_risk)
    with serve(store, port) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        visits = [browse(browser, server.link, best) for _ in range(3)]
    for name in visits[0]:
        times = [visit[name] for visit in visits]
        print(f"{name}: {median(times):.1f} s ({min(times):.1f} to {max(times):.1f})")


if __name__ == "__main__":
    main()
