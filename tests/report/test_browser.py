"""Each kind of report as its reader finds it: in Chromium, on a laptop and on a phone."""

import re
from functools import partial
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest
from browser import LAPTOP, PHONE
from language import write_reviews
from simulation import SIZES, SPACE, rate_study, simulate, train
from support import hardmax, report_on, result_of, write_config, write_table

from pipeline.study import StudyFolder

pytest_plugins = ["browser"]

KINDS = ["finished", "running", "failed", "table", "texts", "side-by-side"]
STARTS = {".pdf": b"%PDF", ".png": b"\x89PNG", ".tex": b"{\\small", ".csv": b"", ".html": b"<!doctype"}

# Each symbol and term, and what must stand at its first use.
EXPLAINED = {
    r"\bK\b": "number K of inputs that interact",
    r"\bp\b": "smoothness p of",
    r"\bI\b": "copies I of the input",
    r"\bN\b": "the layers N",
    r"\bc\b": "(constant factor|a factor) c",
    r"(?<![\w'])l\b": r"l = \d+ tokens?|l, d An input is a sequence",
    r"(?<![\w'])d\b": r"d = \d+ numbers?|l, d An input is a sequence",
    "root L2": "root L2 error,? [Tt]he root-mean-square",
    "excess": "above that is the excess risk|excess risk,? (The misclassification risk above|the share)",
    "Brier": "Brier score,? [Tt]he mean squared",
    "nnz": "nnz The nonzero weights",
    "[Bb]est h": "[Bb]est h,? (the middle|In the profile)",
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    root = tmp_path_factory.mktemp("reports")
    study = rate_study(sizes=SIZES[:3], seeds=2, theorem=True, baselines=["constant"], space=SPACE | {"N": [1, 2]})
    whole = simulate(study, train)
    made_up = {"finished": whole, "running": whole[:4], "failed": simulate(study, partial(result_of, root_l2=None))}
    for kind, results in made_up.items():
        with (folder := StudyFolder(root / kind)).claimed(study):
            folder.write_results(results)
        report_on([folder.path], None, as_json=True)
    real = {"sizes": [60, 120], "seeds": 1, "baselines": ["constant"]}
    configs = {
        "table": {"task": {"kind": "file", "path": str(write_table(root / "t.csv"))}, "search": {"trials": 2}},
        "texts": {"task": {"kind": "file", "path": str(write_reviews(root / "r.txt"))}, "learner": {"kind": "tfidf"}},
    }
    configs["texts"]["space"] = {"penalty": [0.001, 0.1]}
    for kind, changes in configs.items():
        config = write_config(root, name=kind, **real | changes)
        done = hardmax("run", config, "--out", root / kind, "--tracking-uri", f"sqlite:///{root}/mlflow.db")
        assert done.returncode == 0, done.stderr
    report_on([root / kind for kind in ("finished", "running", "texts")], root / "side-by-side", as_json=True)
    return {kind: (root / kind / "report.html").as_uri() for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_the_first_screen_says_what_was_tested_and_what_was_found(page, reports, kind):
    page.goto(reports[kind])
    texts = ("What was tested.", "Transformer", "Gurevych, Kohler and Sahin (2021)", "The answer.")
    shown = [page.get_by_text(text).first for text in texts] + page.locator(".opening svg").all()
    assert len(shown) == len(texts) + (kind not in ("running", "failed"))
    assert all((box := one.bounding_box())["y"] + box["height"] < LAPTOP["height"] for one in shown)
    headline = {"running": "There is no result to report", "failed": "every search trial so far failed"}
    assert re.search(headline.get(kind, r"\d\.\d\d%"), page.locator(".headline").inner_text())


@pytest.mark.parametrize("kind", KINDS)
def test_each_symbol_is_explained_where_it_first_appears(page, reports, kind):
    page.goto(reports[kind])
    page.evaluate("document.querySelectorAll('svg').forEach(figure => figure.remove())")
    text = " ".join(page.locator("body").inner_text().split())
    used = {term: first for term in EXPLAINED if (first := re.search(term, text))}
    assert len(used) >= 3
    for term, first in used.items():
        meaning = re.search(EXPLAINED[term], text)
        assert meaning, term
        assert meaning.start() <= first.start() < meaning.end(), (term, text[first.start() - 60 : first.end() + 60])


@pytest.mark.parametrize("kind", KINDS)
def test_each_figure_and_table_links_to_its_files_and_each_section_is_listed(page, reports, kind):
    page.goto(reports[kind])
    links = page.eval_on_selector_all(
        "figure", "all => all.map(one => [...one.querySelectorAll('a')].map(a => a.href))"
    )
    assert {tuple(Path(link).suffix for link in pair) for pair in links} == {(".pdf", ".png"), (".csv", ".tex")}
    members = page.eval_on_selector_all("h3 a", "all => all.map(a => a.href)")
    assert len(members) == 3 * (kind == "side-by-side")
    for link in [*members, *(link for pair in links for link in pair)]:
        path = Path(url2pathname(urlparse(link).path))
        assert path.read_bytes().startswith(STARTS[path.suffix])
    assert page.locator("nav a").all_inner_texts() == page.locator("h2").all_inner_texts()
    page.locator("nav a").nth(1).click()
    assert abs(page.locator("h2").nth(1).bounding_box()["y"]) < 2


def test_a_figure_opens_and_back_returns_to_the_page(page, reports):
    page.goto(reports["finished"])
    page.locator("#figure-landscape").get_by_role("link", name="PNG").click()
    assert page.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 1000
    page.go_back()
    with page.expect_download() as download:
        page.locator("#table-ranking").get_by_role("link", name="CSV").click()
    assert download.value.path().read_text().startswith("n_samples,rank,")


@pytest.mark.parametrize("kind", KINDS)
def test_on_a_phone_the_page_fits_and_row_labels_stay_in_view(page, reports, kind):
    page.set_viewport_size(PHONE)
    page.goto(reports[kind])
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    scrolled = page.eval_on_selector_all(".scroll", "all => all.map(one => (one.scrollLeft = 9999, one.scrollLeft))")
    assert max(scrolled) > 0
    sides = "one => (({left, right}) => [left, right])(one.getBoundingClientRect())"
    for labels in page.eval_on_selector_all(
        "tr", f"all => all.map(row => [...row.querySelectorAll('.label')].map({sides}))"
    ):
        edges = [round(edge) for label in labels for edge in label]
        assert edges == sorted(edges)
        assert 0 < edges[0] < edges[-1] < 0.55 * PHONE["width"]
