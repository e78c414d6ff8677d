"""A study as a newcomer finds it: in MLflow's UI, in headless Chromium, and in optuna-dashboard."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import pytest
from mirrors import folder_with, mirror_once
from servers import free_port, wait_until
from support import play, render_report, result_of, tiny

from pipeline.analysis import summarize
from pipeline.study import StudyFolder
from pipeline.tracking import Ending, Mirror

pytest_plugins = ["stores"]

MARKUP = "A <b>table</b> of *prices* in __a__, see [this](http://127.0.0.1/) & `that`"
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def page():
    """In a new profile, which can reach nothing but loopback."""
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    api.expect.set_options(timeout=120_000)
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
        page.set_default_timeout(120_000)
        yield page
        browser.close()


def made_up(spec):
    return result_of(spec, (2 + spec.sizes.n_heads + spec.sizes.max_nonzeros / 7 + (spec.seed or 0)) / spec.n_samples)


@pytest.mark.slow
@pytest.mark.usefixtures("threaded")
def test_the_link_leads_to_the_trials_their_plots_and_the_report(page, server, tmp_path, request):
    from playwright.sync_api import expect

    study, _ = tiny(name="it's <i>mine</i>", seeds=1, search={"trials": 3})
    study = replace(study, facts=replace(study.facts, description=MARKUP))
    results = play(study, [], made_up)
    mirror_once(server, study, "namesake", [result_of(results[0].spec, 0.0)])
    request.addfinalizer((stack := ExitStack()).close)
    mirror = stack.enter_context(Mirror(server, study, folder_with(results), "browsed", pytest.fail))
    query = [wait_until(lambda: mirror.link).split("/")[5]], "tags.study_id = 'browsed' and status = 'FINISHED'"
    wait_until(lambda: len(server.client().search_runs(*query)) == len(results))
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    # While the study runs: its own run and its trials, with names that fit.
    page.goto(mirror.link)
    names = page.locator(".ag-row [col-id*='Run Name'] a")
    expect(names).to_have_count(1 + len(results))
    expect(page.get_by_role("link", name="Evaluation runs")).to_have_count(0)
    top = page.locator(".ag-row[row-index='0']")
    expect(top.get_by_role("link")).to_have_text(study.config.name)
    study_run = top.get_by_role("link").get_attribute("href")
    assert len(set(names.all_inner_texts())) == 1 + len(results)
    wait_until(lambda: names.evaluate_all("names => names.every(name => name.scrollWidth <= name.clientWidth)"), 30)

    risks = [result.misclassification_risk for result in results]
    for risk in (max(risks), min(risks)):
        page.get_by_role("columnheader").get_by_text("misclassification_risk").click()
        expect(top.locator("[col-id*=misclassification_risk]")).to_have_text(str(risk))

    folder, summary = StudyFolder(tmp_path), summarize(study, results)
    folder.report.write_text(render_report(study, summary, results), encoding="utf-8")
    mirror.close(Ending("FINISHED", summary.curves(), summary.model_dump(), [folder.report]))

    # The study's run has the links, which open tabs. Following them in this one saves loading the UI again.
    page.goto(server.front_page + study_run.lstrip("/"))
    expect(page.get_by_text(MARKUP, exact=True)).to_be_visible()
    labels = ("Parallel coordinates", "Report", "Curves over n")
    links = [page.get_by_role("link", name=label, exact=True).get_attribute("href") for label in labels]
    parallel, report, curves = (server.front_page + link for link in links)

    page.goto(parallel)
    axes = page.locator(".parcoords .dimension .label")
    expect(axes).to_have_text(["n_samples", "h", "N", "L_n", re.compile("miscla.*risk")])

    page.goto(report)
    frame = page.frame_locator("iframe.mlflow-html-iframe")
    expect(frame.get_by_role("heading", level=1)).to_have_text(study.config.name)
    figures = frame.locator("figure svg")
    expect(figures).to_have_count(folder.report.read_bytes().count(b"<svg"))
    assert figures.first.bounding_box()["height"] > 100

    page.goto(curves)
    plot = page.locator(".js-plotly-plot").first
    expect(plot.locator(".scatterlayer .point")).to_have_count(2 * len(study.sample_sizes))
    lines = plot.evaluate("plot => plot.data.map(line => [[...line.x], [...line.y]])")
    drawn = {tuple(zip(*line, strict=True)) for line in lines}  # each twice, with and without any smoothing
    assert drawn == {tuple(summary.curves()[name].items()) for name in ("best_h", "theorem_h")}

    assert [url for url in requests if not url.removeprefix("blob:").startswith((server.front_page, "data:"))] == []


@pytest.mark.slow
def test_optuna_dashboard_shows_the_journal_and_leaves_it_alone(tmp_path):
    if not (program := shutil.which("optuna-dashboard", path=Path(sys.executable).parent)):
        pytest.skip("optuna-dashboard is not installed")
    folder, port = (
        StudyFolder(shutil.copytree(Path(__file__).parents[1] / "stored/v3/study", tmp_path / "s")),
        free_port(),
    )
    before = folder.journal.read_bytes()

    def get(path):
        with suppress(ConnectionError):
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", path, headers={"Connection": "close"})
            return json.load(connection.getresponse())

    with subprocess.Popen([program, folder.journal, "--host", "127.0.0.1", "--port", str(port)]) as dashboard:
        try:
            studies = wait_until(lambda: get("/api/studies"))["study_summaries"]
            trials = [trial for study in studies for trial in get(f"/api/studies/{study['study_id']}")["trials"]]
        finally:
            dashboard.terminate()
    keys = [attribute["value"] for trial in trials for attribute in trial["user_attrs"] if attribute["key"] == "key"]
    assert sorted(keys) == sorted(result.key for result in folder.read_results())
    assert folder.journal.read_bytes() == before
