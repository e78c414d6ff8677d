"""The summary and the report, on made-up trials."""

import json
import re

import numpy as np
import pytest
from support import result_of, tiny

from pipeline.analysis import comparison_table, remarks, summarize
from pipeline.analysis._slopes import fit_slope, judge
from pipeline.core import Sizes
from pipeline.report import render_report
from pipeline.trial import TrialSpec

NS = [100, 300, 1000, 3000, 10_000]
WINNER, LOSER = Sizes(4, 1, 2, 60, 8), Sizes(5, 1, 2, 60, 8)


def rate_study(**changes):
    return tiny(**{"task": {"kind": "rough"}, "sizes": NS, "seeds": 5, "search": {"trials": 2}} | changes)[0]


def made_up(study, error=lambda n: n ** (-1 / 3)):
    results = []
    for n in study.sample_sizes:
        results += [result_of(TrialSpec("search", n, sizes), score) for sizes, score in [(WINNER, 0.01), (LOSER, 0.02)]]
        for seed in range(study.config.seeds):
            results.append(result_of(TrialSpec("refit", n, WINNER, seed), error(n)))
            results.append(result_of(TrialSpec("refit", n, LOSER, seed), 0.001))  # a winner before an extension
            results.append(result_of(TrialSpec("theorem", n, study.prescription(n), seed), 0.4))
    return results


def test_results_come_from_the_winners_refits_alone():
    study = rate_study()
    summary = summarize(study, made_up(study))
    assert comparison_table(summary)[5:7] == [
        ["1,000", "best", "4", "1", "2", "60", "8", "2", "9", "0.3100", "0.0100", "0.1000"],
        ["", "theorem", "10", "7", "21", "478", "22", "2", "9", "0.4600", "0.1600", "0.4000"],
    ]
    root_l2, excess = summary.slopes["root_l2"], summary.slopes["excess_risk"]
    assert (root_l2.estimate, root_l2.theory, excess.estimate) == pytest.approx((-1 / 3, -1 / 3, -2 / 3))
    assert root_l2.verdict.startswith("Matches")
    assert excess.verdict.startswith("Decays faster")
    assert summary.slopes["h"].verdict.startswith("Not identifiable")


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"sizes": NS[:4]}, "Not identifiable: too few sizes"),
        ({"sizes": [100, 200, 300, 400, 500]}, "Not identifiable: too few sizes"),
        ({"seeds": 4}, "Not identifiable: too few seeds"),
        ({"space": {"h": [4, 5], "I": 1, "N": 2, "L_n": 60, "d_ff": 8}}, "Not identifiable: a winner is at the edge"),
        ({"task": {"kind": "cross"}}, "No verdict: the task is smoother"),
    ],
)
def test_no_verdict_without_its_preconditions(changes, verdict):
    study = rate_study(**changes)
    assert summarize(study, made_up(study)).slopes["root_l2"].verdict.startswith(verdict)


def test_an_interval_that_holds_the_exponent_is_not_yet_a_match():
    assert judge(-0.5, -0.2, theory=-1 / 3) == "Inconclusive"
    assert judge(-0.25, -0.2, theory=-1 / 3).startswith("Decays more slowly")


def test_intervals_cover_the_true_slope_95_times_in_100():
    rng = np.random.default_rng(0)
    fits = [fit_slope(NS, np.array(NS) ** -0.4 * rng.lognormal(0, 0.2, 5)) for _ in range(1000)]
    assert np.mean([low < -0.4 < high for _, low, high in fits]) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    ("changes", "error", "keep", "n_plots", "sentence"),
    [
        ({}, lambda n: 0.1, None, 5, "Inconclusive|Decays more slowly"),
        ({"sizes": [100], "seeds": 1}, lambda n: 0.1, None, 5, "from one fresh seed"),
        ({}, lambda n: 0.1 * (n < 1000), None, 5, "exactly zero"),
        ({}, lambda n: None, None, 5, "25 of 85 trials failed"),
        ({}, lambda n: 0.1, 0, 2, "no result to report"),
    ],
)
def test_awkward_studies_get_a_sentence_and_no_nan(changes, error, keep, n_plots, sentence):
    study = rate_study(**changes)
    results = made_up(study, error)[:keep]
    summary = summarize(study, results)
    page = render_report(study, summary, results)
    assert page.count("<svg") == n_plots
    assert re.search(sentence, page)
    assert not re.search(r"\b(nan|None|inf)\b", page)
    json.loads(summary.model_dump_json(), parse_constant=pytest.fail)


def test_names_stay_text_and_the_page_needs_nothing_else():
    study = rate_study(name="<script>alert(1)</script>")
    page = render_report(study, summarize(study, []), [])
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search(r"(src|href)=\"(?!#|data:)", page)


def test_a_winner_that_is_only_a_start_is_pointed_out():
    def said(**search):
        study = rate_study(search={"trials": 2} | search)
        return " ".join(remarks(study, summarize(study, made_up(study)), made_up(study)))

    assert "For n = 300; 1,000; 3,000; 10,000 no trial beat the search's starting points" in said()
    assert "starting points" not in said(warm_start=False)


def test_a_part_of_a_grid_is_called_that():
    study = rate_study(search={"sampler": "grid", "trials": 2})
    assert any("2 of the grid's 32 points" in remark for remark in remarks(study, summarize(study, []), []))
