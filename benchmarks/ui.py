"""How long a full store takes to resume, and to browse in MLflow's UI. Needs Playwright, and chromium on PATH.

python benchmarks/ui.py FOLDER [--trials 5000]

The trials are made up. The store in FOLDER is kept, and a second call only reads it.
"""

import argparse
import shutil
import socket
import time
from pathlib import Path
from statistics import median

from mirror import made_up, study_of
from playwright.sync_api import sync_playwright

from pipeline.study import StudyFolder
from pipeline.tracking import Ending, Mirror, Store, serve

OFFLINE = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def mirror_once(store, folder):
    start = time.perf_counter()
    with Mirror(store, study_of(), folder, "benchmark", print) as mirror:
        mirror.close(Ending("FINISHED"))
    return time.perf_counter() - start


def browse(browser, link, best, worst):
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
    leader = top.get_by_role("link", name=f"n={best.n_samples} {best.setting}")
    step("open the link", lambda: page.goto(link), leader)
    step("reverse the order", header.click, top.get_by_role("link", name=f"n={worst.n_samples} {worst.setting}"))
    page.goto("about:blank")
    chart = link.replace("-start", "-compare") + "&compareRunsMode=CHART"
    step("open the parallel coordinates", lambda: page.goto(chart), page.locator(".parcoords .dimension"))
    page.close()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=5000)
    arguments = parser.parse_args()
    store, results = Store.named(f"sqlite:///{arguments.folder}/mlflow.db"), list(made_up(arguments.trials))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    (folder := StudyFolder(arguments.folder)).write_results(results)
    if not store.file.exists():
        mirror_once(store, folder)
    print(f"starting a mirror, and comparing the full store with the folder: {mirror_once(store, folder):.1f} s")

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    best, *_, worst = sorted(results, key=lambda result: result.misclassification_risk)
    with serve(store, port) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        visits = [browse(browser, server.link, best, worst) for _ in range(3)]
    for name in visits[0]:
        times = [visit[name] for visit in visits]
        print(f"{name}: {median(times):.1f} s ({min(times):.1f} to {max(times):.1f})")


if __name__ == "__main__":
    main()
