"""The page, its files and the terminal, on made-up trials."""

import csv
import json
import re
import shutil
import subprocess
from functools import partial
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from simulation import SIZES, SPACE, rate_study, simulate, train
from support import STORED, render_report, report_on, result_of, tiny, write_table

from pipeline.analysis import summarize
from pipeline.cli._terminal import print_study
from pipeline.core import InputError, Sizes
from pipeline.driver._destination import members_of
from pipeline.report import Findings, Lineup
from pipeline.report._plots import _search
from pipeline.search import importances
from pipeline.study import StudyFolder
from pipeline.trial import TrialSpec
from pipeline.wording import answer, comparison_table, remarks

NAMES = ["=cmd|$\\frac{$ & 50%_#^~", "<script>alert(1)</script> [red]"]
QUICK = {"sizes": SIZES[:2], "seeds": 2, "profile": False}


def words(page):
    """What a reader sees outside the figures."""
    text = re.sub(r"<(svg|style).*?</\1>", "", page, flags=re.DOTALL).replace("<sup>", "^").replace("<sub>", "_")
    text = re.sub(r"</(td|th|dt)>", " ", text)
    return " ".join(unescape(re.sub(r"<[^>]+>", "", text)).replace("\N{MINUS SIGN}", "-").split())


def assert_clean(text):
    assert not re.search(r"\b(nan|None|inf|confirmed|verified|violated|refuted)\b|[✓✔✅]", text)


def page_of(study, results):
    page = render_report(study, summarize(study, results), results)
    assert_clean(page)
    return page


def stored(path, learner=train, **changes):
    study, folder = rate_study(**changes), StudyFolder(Path(path))
    with folder.claimed(study):
        folder.write_results(simulate(study, learner))
    return folder


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def said(study, results):
    summary = summarize(study, results)
    return " ".join([*(" ".join(statement) for statement in answer(study, summary)), *remarks(study, summary, results)])


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """A whole study's folder, built over the files of an earlier report and of its user."""
    space = SPACE | {"I": [1, 2], "N": [1, 2], "d_ff": [8, 16]}
    changes = {"theorem": True, "baselines": ["constant"], "space": space, "search": {"sampler": "grid", "trials": 10}}
    folder = stored(tmp_path_factory.mktemp("full"), name=NAMES[1], **changes)
    folder.figures.mkdir()
    for name in ("training-curves.pdf", "mine.pdf"):
        (folder.figures / name).write_text("old")
    (folder.path / ".figures-written").write_text("training-curves.pdf")
    report_on([folder.path], None, as_json=True)
    return folder


def test_the_page_opens_with_the_answer_and_then_the_table(full):
    slopes, page = json.loads(full.summary.read_text())["slopes"], full.report.read_text()
    opening = words(page[: page.index("<table")])
    for name, subject in (("h", "Best h"), ("root_l2", "The root L2 error"), ("excess_risk", "The excess risk")):
        power = "scales like n^{estimate:.3f} (95% interval {low:.3f} to {high:.3f})".format(**slopes[name])
        assert re.search(f"{subject}[^.]* {re.escape(power)};[^;]* {re.escape(slopes[name]['verdict'])}", opening)
    assert re.search(r"At n = 64,000, the best setting misclassifies 30.\d\d% .* Theorem 1's uses 40 terms", opening)
    assert re.search(
        r"without its logarithms, Theorem 1 prescribes n\^0.333. Matches [^W]* With its logarithms, the theory goes "
        r"like n\^0.58\d over these sizes. The verdict against that: the smallest sufficient L_n grows more",
        opening,
    )
    assert "h counts spline terms" in opening
    assert words(page[page.index("<table") :]).startswith(
        "n setting h cap I N L_n cap d_ff terms nnz risk excess root L2"
    )
    assert "64,000 40 12 36 82 4,899 138,240" in words(page)  # both theorems' L_n
    assert_clean(page)


def test_the_page_needs_nothing_else_and_names_stay_text(full):
    page = full.report.read_text()
    assert "<script" not in page
    assert words(page).count(NAMES[1]) == 2
    assert not re.search(r"(src|(?<!<a )(?<!\"file\" )href)=\"(?!#|data:)|url\((?!#)|@import", page)


def test_each_figure_is_saved_and_only_our_stale_files_are_removed(full):
    shown = set(re.findall(r'id="figure-(.*?)"', full.report.read_text()))
    profiles = {f"profile-{symbol}" for symbol in ("h", "I", "N", "L_n", "d_ff")}
    rates = {"root-l2", "excess-risk", "heads", "nonzeros", "local-slopes"}
    landscapes = {"landscape", "landscape-h-d_ff", "landscape-I-N"}
    assert shown == profiles | rates | landscapes | {"search-and-fresh", "history", "front", "posterior", "margin"}
    starts = {path.name: path.read_bytes()[:4] for path in full.figures.iterdir()}
    kinds = {"pdf": b"%PDF", "png": b"\x89PNG"}
    assert starts == {f"{name}.{kind}": kinds[kind] for name in shown for kind in kinds} | {"mine.pdf": b"old"}


def test_the_tables_hold_the_summarys_numbers(full):
    summary, settings = json.loads(full.summary.read_text()), rows_of(full.tables / "settings.csv")
    assert [row["setting"] for row in settings] == ["best", "theorem", "constant"] * 5
    assert [float(row["root_l2"]) for row in settings[::3]] == [row["best"]["root_l2"] for row in summary["sizes"]]
    slopes = {row["quantity"]: (float(row["low"]), row["verdict"]) for row in rows_of(full.tables / "slopes.csv")}
    assert slopes == {name: (slope["low"], slope["verdict"]) for name, slope in summary["slopes"].items()}
    assert (
        f"{summary['sizes'][-1]['theorem']['root_l2']:.4f} \\\\\n\\hline" in (full.tables / "settings.tex").read_text()
    )


def test_each_tables_csv_has_its_numbers_in_full(full):
    summary, profiles = json.loads(full.summary.read_text()), rows_of(full.tables / "profiles.csv")
    expected = {n: value["estimate"] for n, value in summary["slopes"]["h"]["values"].items()}
    assert {row["n"]: float(row["best h"]) for row in profiles} == pytest.approx(expected, rel=1e-12)


def test_every_error_rate_is_a_percentage(full):
    summary, page = json.loads(full.summary.read_text()), full.report.read_text()
    for rate in (summary["bayes_risk"], summary["sizes"][0]["best"]["misclassification_risk"]):
        assert (f"{rate:.2%}" in words(page), f"{rate:.4f}" in words(page)) == (True, False)
    figure = page[page.index('id="figure-excess-risk"') :].partition("</svg>")[0]
    assert not re.search(r">0\.\d+</text>", figure)
    assert "0.1%</text>" in figure


def test_small_errors_do_not_read_as_zero():
    study = rate_study(**QUICK)
    summary = summarize(study, simulate(study, lambda spec: result_of(spec, 0.002 * (spec.n_samples == 250))))
    assert [row[-2:] for row in comparison_table(summary)[1:]] == [["0.00040%", "0.0020"], ["0.00%", "0"]]


def failing(spec):
    return result_of(spec, None) if spec.phase == "refit" and spec.seed else train(spec)


@pytest.mark.parametrize(
    ("changes", "learner", "keep", "sentence"),
    [
        ({"sizes": [250], "seeds": 1, "profile": True}, train, None, "One size cannot show.*One seed shows no spread"),
        ({}, lambda spec: result_of(spec, 0.1, excess_risk=0.0), None, "excess risk is exactly zero on every seed"),
        ({"profile": True}, lambda spec: result_of(spec, 0.0), None, "root L2 error is exactly zero"),
        ({}, failing, None, "fewer trials than planned.* 2 of 8 trials failed. The first: ValueError: no"),
        ({}, partial(result_of, root_l2=None), None, "no result to report: every search trial so far failed"),
        ({}, train, 0, "no result to report: no trial has finished"),
        ({}, train, 6, "incomplete: it has no result yet for n = 250"),
    ],
)
def test_an_awkward_study_gets_a_sentence(changes, learner, keep, sentence):
    study = rate_study(**QUICK | changes)
    assert re.search(sentence, words(page_of(study, simulate(study, learner)[:keep])))


def test_a_skipped_setting_is_listed_and_the_comparison_falls_back_to_a_smaller_n():
    free = rate_study(**QUICK, theorem=True)
    limit = sum(free.cost(n, free.prescription(n)).seconds for n in free.sample_sizes) / 2
    study = rate_study(**QUICK, theorem=True, limits={"seconds": limit}, space=SPACE | {"h": [2, 4]})
    text = words(page_of(study, simulate(study)))
    assert re.search("At n = 1,000, .* was skipped: one fit is estimated .* at which both ran is n = 250", text)
    assert "1,000 theorem h=10 I=7 N=21 L_n=478 d_ff=22 one fit is estimated" in text
    assert "fewer trials than planned" not in text


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_folder_of_an_earlier_release_is_reported(version):
    folder = StudyFolder(STORED / version / "study")
    assert "the best setting misclassifies" in words(page_of(folder.read_study(), folder.read_results()))


def test_real_data_gets_a_learning_curve_and_no_verdict():
    task = {"kind": "file", "path": write_table("t.csv", 2000)}
    study, _ = tiny(task=task, sizes=[20, 80, 320, 1280], search={"sampler": "grid", "trials": 2})
    unknown = {"root_l2": None, "excess_risk": None}
    results = simulate(study, lambda spec: result_of(spec, spec.n_samples**-0.25).model_copy(update=unknown))
    page = page_of(study, results)
    assert re.search(r"falls like n\^-0.500 .* towards a floor of 0.2000", words(page))
    assert "fitted curve" in page
    assert not re.search("(?i)excess|matches|inconclusive", page)


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({}, "Without profiles, no resample repeats the search's luck"),
        ({"profile": None}, "The best setting is the search's winner. No resample repeats the search's luck"),
        ({}, "too few sizes .* only describes these runs"),
        ({}, "2 of the grid's 2,095,616 points"),
        ({"task": {"kind": "smooth"}, "sizes": SIZES, "seeds": 5, "profile": True}, "negative control.* Yet one does"),
    ],
)
def test_what_limits_a_result_is_said(changes, sentence):
    study = rate_study(**QUICK | changes)
    assert re.search(sentence, said(study, simulate(study)))


def test_a_control_with_a_rough_tasks_slope_is_pointed_out():
    learners = {"rough": train, "smooth": train, "smoother": partial(train, p=2)}
    for name, learner in learners.items():
        stored(name, learner, task={"kind": name.removesuffix("er")}, seeds=8)
    report_on([*map(Path, learners)], Path("all"), as_json=True)
    text = words(Path("all/report.html").read_text())
    assert re.search(r"Study 2, as \(1, 1\):[^:]* root L2 error matches too. So there a match in study 1 is no", text)
    assert re.search(r"Study 3, as \(1, 1\):[^:]* root L2 error fails, as it should", text), text[1000:2500]


def test_a_users_own_figures_and_tables_are_kept(capsys):
    folder = StudyFolder(shutil.copytree(Path(__file__).parents[1] / "stored/v1/study", Path("study")))
    own = [folder.figures / "brier.png", folder.tables / "settings.csv"]
    for path in own:
        path.parent.mkdir()
        path.write_text("mine")
    for _ in range(2):
        report_on([folder.path], None, as_json=True)
        assert [path.read_text() for path in own] == ["mine", "mine"]
        assert "did not write study/tables/settings.csv, and keeps" in capsys.readouterr().err


def test_winners_with_different_stages_are_pointed_out():
    study = rate_study(**QUICK | {"profile": True, "space": SPACE | {"I": [1, 2]}})

    def searched(*copies):
        specs = (TrialSpec("search", n, Sizes(4, I, 1, 60, 8)) for n, I in zip(SIZES, copies, strict=False))
        return [result_of(spec, 0.1) for spec in specs]

    assert "The winners' I differs between sizes (1, 2)" in said(study, searched(1, 2))
    assert "differs between sizes" not in said(study, searched(2, 2))


def test_a_winner_that_is_only_a_start_is_pointed_out():
    results = [result_of(TrialSpec("search", n, Sizes(4, 1, 1, 60, 8)), 0.1) for n in SIZES[:3]]
    warm, cold = (rate_study(profile=False, search={"trials": 2, "warm_start": warm}) for warm in (True, False))
    assert "For n = 1,000; 4,000 no trial beat the search's starting points" in said(warm, results)
    assert "starting points" not in said(cold, results)


@pytest.mark.parametrize("sampler", ["random", "tpe"])
def test_importances_find_the_size_that_matters_and_are_withheld_where_they_would_be_noise(sampler):
    def learner(effect, spec):
        noise = np.random.default_rng(spec.sizes).normal(0, 0.05)
        return result_of(spec, 0.1 * np.exp(effect * np.log(spec.sizes.n_heads / 12) ** 2 + noise))

    space = SPACE | {"I": [1, 2, 3], "d_ff": [8, 16]}
    study = rate_study(sizes=[250], profile=False, space=space, search={"sampler": sampler, "trials": 50})
    results = simulate(study, partial(learner, 0.1))
    shares = importances(study, results)
    assert shares[250].keys() == {"h", "I", "L_n", "d_ff"}
    assert shares[250]["h"] > 0.85
    assert importances(study, results) == shares
    assert "4 searched dimensions need 40 complete search trials" in importances(study, results[:39])
    for flat in (partial(learner, 0), partial(result_of, root_l2=0.1)):
        assert "explain too little" in importances(study, simulate(study, flat))
    findings = Findings(study, summarize(study, results), results, shares)
    assert "fANOVA" in _search.importances(findings).caption


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """Two studies that differ in d, with the second one's errors falling faster, and their report."""
    root = tmp_path_factory.mktemp("suite")
    for member, name, d, p in zip("ba", NAMES, (2, 8), (1, 2), strict=True):
        task = {"kind": "rough", "d": d}
        stored(root / member, partial(train, p=p), name=name, task=task, baselines=["neighbours"])
    report_on([root / "b", root / "a"], root, as_json=True)
    return StudyFolder(root)


def test_studies_are_set_side_by_side_against_the_first(suite):
    page, data = suite.report.read_text(), json.loads(suite.summary.read_text())
    shown = {"slopes", "root-l2", "excess-risk", "slope-by-dimension", "error-by-dimension"}
    assert set(re.findall(r'id="figure-(.*?)"', page)) == {path.stem for path in suite.figures.iterdir()} == shown
    assert "against that of study 1 Study 2: Decays faster in this range" in words(page)
    assert data["contrasts"][1]["slope_difference"]["estimate"] == pytest.approx(-2 / 5 + 1 / 3, abs=0.01)
    assert ">neighbours</text>" in page
    assert not (suite.path / "a/report.html").exists()
    assert_clean(page)


def test_names_stay_text_side_by_side(suite):
    page = suite.report.read_text()
    assert "<script" not in page
    assert all(name in words(page) for name in NAMES)
    assert f">1. {NAMES[0][:12]}" in page[page.index("<svg") : page.index("</svg>")]
    assert [row["study"] for row in rows_of(suite.tables / "slopes.csv")[::4]] == [f"'{NAMES[0]}", NAMES[1]]
    assert r"\$\textbackslash{}frac\{\$ \& 50\%\_\#" in (suite.tables / "slopes.tex").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(full, suite):
    body = "\n\n".join(path.read_text() for folder in (full, suite) for path in folder.tables.glob("*.tex"))
    Path("all.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all.tex"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_folder_of_studies_is_rebuilt_in_the_order_in_which_they_ran(suite, capsys):
    shutil.copytree(suite.path, "moved", ignore=shutil.ignore_patterns("report.html", "*.pdf"))
    report_on([Path("moved")], None, as_json=False)
    assert Path("moved/report.html").read_text() == suite.report.read_text()
    printed = capsys.readouterr().out
    assert all(text in printed for text in (*NAMES, "Matches the exponent", "Decays faster in this range"))
    assert max(map(len, printed.splitlines())) <= 80
    for member in "ba":
        shutil.copytree(suite.path / member, f"interrupted/{member}")
    assert members_of(Path("interrupted")) == [Path("interrupted/b"), Path("interrupted/a")]


def test_the_terminal_has_the_verdicts_in_80_columns_and_no_control_codes(capsys):
    def noted(spec):
        return train(spec).model_copy(update={"note": "\x1b[2J[bold]"})

    changes = {"sizes": [250, 1_000_000], "theorem": True, "learner": {"kind": "gradient", "learning_rate": 0.00125}}
    study = rate_study(**QUICK | changes)
    results = simulate(study, noted)
    print_study(Findings(study, summarize(study, results), results), Path("report.html"))
    printed = capsys.readouterr().out
    assert re.search(r"root L2 error +-0\.\d{3} .* -0\.333\n", printed)
    assert "Not identifiable: too few sizes" in printed
    assert "?[2J[bold]" in printed
    assert max(map(len, printed.splitlines())) <= 80


@pytest.mark.parametrize("name", ["report.html", "summary.json", "figures", "tables", "studies.json", "study.json"])
def test_out_never_overwrites_what_is_not_a_report(suite, name):
    Path("out").mkdir()
    Path("out", name).write_text("{}")
    with pytest.raises(InputError, match=r"--out: .*choose another"):
        report_on([suite.path], Path("out"), as_json=False)
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {name: "{}"}


def test_with_several_studies_of_each_task_each_is_set_against_the_first_of_its_own():
    names = [(kind, f"{kind} {number}") for kind in ("cross", "nested") for number in (1, 2)]
    studies = [rate_study(name=name, task={"kind": kind}, **QUICK) for kind, name in names]
    lineup = Lineup([Findings(study, summarize(study, simulate(study, train)), []) for study in studies])
    assert lineup.against == {"2. cross 2": "1. cross 1", "4. nested 2": "3. nested 1"}
    assert [one.error_ratio.estimate for one in lineup.contrasts.values()] == pytest.approx([1, 1])
