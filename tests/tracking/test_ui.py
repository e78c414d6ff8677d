"""A study as a newcomer finds it: in MLflow's UI, in headless Chromium, on a laptop."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from language import write_reviews
from mirrors import ending_of, folder_with, made_up, mirror_once
from servers import wait_until
from support import hardmax, play, result_of, tiny, write_config

from pipeline.core import SYMBOLS
from pipeline.study import StudyFolder
from pipeline.tracking import Ending, Mirror, _server

expect = pytest.importorskip("playwright.sync_api").expect

pytest_plugins = ["browser", "stores"]
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("threaded")]

RISK = "misclassification_risk"
COLUMNS = ["n_samples", *SYMBOLS, "nnz", RISK]
MARKUP = "A <b>table</b> of *prices* in __a__, see [this](http://127.0.0.1/) & `that`"


@pytest.fixture(autouse=True)
def _asks_for_nothing_but_the_server(page, server):
    requests = []
    page.context.on("request", lambda request: requests.append(request.url))
    yield
    assert [url for url in requests if not url.removeprefix("blob:").startswith((server.front_page, "data:"))] == []


@pytest.fixture(scope="module")
def finished(server, tmp_path_factory):
    """A real study, with a tracking server as its store: the link that it printed, and its folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("finished"))
        config = write_config(name="browsed", search={"trials": 3}, baselines=["spline"])
        done = hardmax("run", config, "--tracking-uri", server.uri)
        assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
        return re.search(r"Browse the runs: (\S+)", done.stderr)[1], StudyFolder(Path("runs/browsed").absolute())


def follow(page, label):
    """The links of a description open tabs. Following them in this one saves loading the UI again."""
    page.goto(page.url.partition("#")[0] + page.get_by_role("link", name=label, exact=True).first.get_attribute("href"))


def pick(page, view):
    page.get_by_role("button", name=re.compile("^(Test|Validation), ")).click()
    page.get_by_role("menuitem").filter(has_text=view).first.click()


def cells(page, column):
    return page.locator(f".ag-row [col-id$='`{column}`']")


def assert_ranks(page, results, columns=COLUMNS):
    """The table has these trials and no others, best first, and its columns need no scrolling."""
    ranked = sorted(results, key=lambda result: result.misclassification_risk)

    def shown(column):
        by_row = "cells => cells.map(cell => [+cell.parentNode.getAttribute('row-index'), +cell.textContent])"
        return [value for _, value in sorted(cells(page, column).evaluate_all(by_row))]

    wait_until(lambda: shown(RISK) == [result.misclassification_risk for result in ranked], 120)
    for column in columns:
        assert sorted(zip(shown(RISK), shown(column), strict=True)) == sorted(
            (result.misclassification_risk, getattr(result, column)) for result in results
        )
        expect(cells(page, column).first).to_be_in_viewport(ratio=1)


def of(results, n_samples, *phases):
    return [result for result in results if result.phase in phases and n_samples in (None, result.n_samples)]


def curves_on(page, n_points):
    plot = page.locator(".js-plotly-plot").first
    expect(plot.locator(".scatterlayer .point")).to_have_count(n_points)
    lines = plot.evaluate("plot => plot.data.map(line => [[...line.x], [...line.y]])")
    return {tuple(zip(*line, strict=True)) for line in lines}  # each twice, with and without any smoothing


def test_the_link_ranks_the_settings_and_each_view_is_a_click_away(page, finished):
    link, folder = finished
    results = folder.read_results()
    page.goto(link)
    expect(page.get_by_role("button", name="New Chat")).to_be_visible()  # the assistant takes a quarter of the width
    assert_ranks(page, of(results, 240, "refit", "theorem"))
    follow(page, "Search")
    assert_ranks(page, of(results, 240, "search"))
    pick(page, "Test, n=60")
    assert_ranks(page, of(results, 60, "refit", "theorem"), ["n_samples"])

    page.goto("about:blank")
    page.goto(link.replace("-start", "-baselines"))
    assert_ranks(page, of(results, None, "baseline"), ["n_samples", RISK])
    expect(cells(page, "baseline")).to_have_text(4 * ["spline"])
    assert [cells(page, symbol).count() for symbol in SYMBOLS] == 5 * [0]

    follow(page, "study")
    follow(page, "Parallel coordinates")
    axes = page.locator(".parcoords .dimension .label")
    expect(axes).to_have_text(["n_samples", "h", "N", "L_n", re.compile("miscla.*risk")])


def test_after_a_reload_the_page_says_how_to_get_the_columns_and_one_click_keeps_them(page, finished):
    link, folder = finished
    tested, searched = of(folder.read_results(), 240, "refit", "theorem"), of(folder.read_results(), 240, "search")
    page.goto(link)
    assert_ranks(page, tested)
    page.reload()
    expect(page.locator(".ag-row [col-id*='Run Name'] a")).to_have_count(len(tested))
    assert not cells(page, "h").count(), "MLflow now keeps a view over a reload, so the advice can go"
    expect(page.get_by_text("No columns? Reopen a link.")).to_be_in_viewport()
    follow(page, "Best and theorem's")
    assert_ranks(page, tested)

    page.get_by_role("button", name="Override saved view").click()
    follow(page, "Search")
    assert_ranks(page, searched)
    page.reload()
    assert_ranks(page, searched)
    page.locator(".ag-row [col-id*='Run Name'] a").first.click()
    expect(page.get_by_text("About this run")).to_be_visible()
    page.go_back()
    assert_ranks(page, searched)


def test_the_curves_survive_back_and_reload_and_the_winner_has_its_page(page, finished):
    link, folder = finished
    study, results = folder.read_study(), folder.read_results()
    curves = ending_of(study, results).curves
    risks = {tuple(curves[f"{setting}_{RISK}"].items()) for setting in ("best", "theorem")}
    heads = {tuple(curves[f"{setting}_h"].items()) for setting in ("best", "theorem")}

    page.goto(link.partition("/runs")[0])  # a new browser gets the pages for generative AI, with our description
    follow(page, "study")
    expect(page.get_by_text("The study has finished.", exact=True)).to_be_visible()
    study_page = page.url
    follow(page, "all on one page")
    assert curves_on(page, sum(map(len, heads))) == heads
    page.goto(study_page)
    follow(page, RISK)
    assert curves_on(page, 4) == risks
    page.reload()
    assert curves_on(page, 4) == risks
    page.goto(study_page)
    expect(page.get_by_text("About this run")).to_be_visible()
    page.go_back()
    assert curves_on(page, 4) == risks

    page.goto(study_page)
    follow(page, "The winner")
    winner = min(of(results, 240, "refit"), key=lambda result: result.validation_brier)
    expect(page.get_by_role("heading", name="browsed-winner")).to_be_visible()
    expect(page.get_by_text(f"on test data is {winner.misclassification_risk:.2%}")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text=RISK)).to_contain_text(str(winner.misclassification_risk))
    expect(page.get_by_role("row", name=f"L_n {winner.L_n}", exact=True)).to_be_visible()
    follow(page, "Its trial")
    expect(page.get_by_role("heading", name=f"refit n=240 {winner.setting} seed={winner.seed}")).to_be_visible()


def check_the_report(page, folder):
    """From any page of the experiment."""
    follow(page, "Report")
    frame = page.frame_locator("iframe.mlflow-html-iframe")
    expect(frame.locator("figure svg")).to_have_count(folder.report.read_bytes().count(b"<svg"))
    section = frame.locator("li > a[href^='#']").last
    target = frame.locator(f"[id='{section.get_attribute('href')[1:]}']")
    section.scroll_into_view_if_needed()
    expect(target).not_to_be_in_viewport()
    section.click()
    expect(target).to_be_in_viewport()

    dialog = frame.get_by_role("dialog")
    for suffix in (".png", ".csv", ".tex", ".pdf"):
        frame.locator(f"a.file[href*='{suffix}']").first.click()
        file = folder.path / dialog.get_by_role("heading").inner_text()
        assert file.suffix == suffix
        if suffix == ".png":
            wait_until(lambda: dialog.get_by_role("img").evaluate("image => image.naturalWidth"), 120)
        elif suffix != ".pdf":
            expect(dialog.get_by_role("textbox")).to_have_value(file.read_text())
        else:
            with page.context.expect_page() as tab:
                dialog.get_by_role("link").click(modifiers=["ControlOrMeta"])
        dialog.get_by_role("button", name="Close").click()
    with tab.value.expect_download() as download:
        tab.value.locator("button[data-component-id*='artifactview']").click()
    assert download.value.path().read_bytes() == file.read_bytes()


def test_the_reports_links_work_in_the_frame(page, finished):
    link, folder = finished
    page.goto(link)
    check_the_report(page, folder)
    frame = page.frame_locator("iframe.mlflow-html-iframe")
    (paper := frame.locator("a[href^='https:']").first).click()
    expect(frame.get_by_role("dialog").get_by_role("textbox")).to_have_value(paper.get_attribute("href"))


def test_a_study_of_texts_in_a_local_store_has_its_own_columns_and_its_report(page, served, server):
    texts = {"task": {"kind": "file", "path": str(write_reviews("reviews.txt", 100))}, "sizes": "all", "theorem": False}
    learner = {"learner": {"kind": "tfidf"}, "space": {"penalty": [0.01, 1000]}, "tracking": {"runs": "setting"}}
    done = hardmax("run", write_config(name="texts", **texts, **learner), "--tracking-uri", served.uri)
    assert done.returncode == 0, done.stderr
    folder = StudyFolder(Path("runs/texts"))
    results = folder.read_results()

    page.goto(server.front_page + _server._newest_runs(served))
    expect(cells(page, "n_complete")).to_have_text(["2"])
    risks = [result.misclassification_risk for result in of(results, None, "refit")]
    assert float(cells(page, RISK).inner_text()) == pytest.approx(sum(risks) / 2)
    follow(page, "Search")
    assert_ranks(page, of(results, None, "search"), ["n_samples", "nnz", RISK, "penalty"])
    assert not cells(page, "h").count()
    check_the_report(page, folder)


def test_a_study_says_that_it_runs_and_then_that_it_failed(page, server):
    study, _ = tiny(name="it's <i>mine</i>", seeds=1, search={"trials": 2}, baselines=["spline"])
    study = replace(study, facts=replace(study.facts, description=MARKUP))
    results = play(study, [], made_up)
    mirror_once(server, study, "namesake", [result_of(results[0].spec, 0.0)])
    with Mirror(server, study, folder_with(results), "running", pytest.fail) as mirror:
        wait_until(lambda: mirror.link and mirror._n_handled and not mirror._n_left)
        page.goto(mirror.link)
        assert_ranks(page, of(results, None, "search"))
        expect(page.get_by_text("A running study")).to_be_in_viewport()
        follow(page, "study")
        expect(page.get_by_role("heading", name=study.config.name)).to_be_visible()
        expect(page.get_by_text("The study is running")).to_be_visible()
        expect(page.get_by_text(MARKUP)).to_be_attached()
        mirror.close(Ending("FAILED"))
    page.reload()
    expect(page.get_by_text("The study failed")).to_be_visible()
    expect(page.get_by_role("link", name="Report")).to_have_count(0)
    follow(page, "Trials")
    expect(page.locator(".ag-row[row-index='0']").get_by_role("link")).to_have_text(study.config.name)
