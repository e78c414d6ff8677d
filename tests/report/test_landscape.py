"""The risk by setting: its figures and its ranked table."""

import csv
import io

import numpy as np
import pytest
from matplotlib.collections import PathCollection, QuadMesh
from support import play, result_of, tiny

from pipeline.analysis import summarize
from pipeline.report import Findings, _exports
from pipeline.report._plots._landscape import landscape, pairs
from pipeline.wording import remarks

SPACE = {"h": [2, 4, 8], "I": [1, 2], "N": 2, "L_n": [16, 64], "d_ff": 8}


def excess(h, I, L_n):
    """Least with four terms and two copies. A term takes 8 nonzeros."""
    return 0.01 * (1 + abs(np.log2(min(h, L_n // 8) / 4))) * (3 - I)


def findings_of(space=SPACE, sampler="grid", **changes):
    def learner(spec):
        h, I, _, L_n, _ = spec.sizes
        return result_of(spec, None if (h, I, L_n) == (8, 1, 64) else excess(h, I, L_n) ** 0.5)

    search = {"sampler": sampler, "objective": "misclassification_risk", "trials": None if sampler == "grid" else 7}
    study, _ = tiny(space=space, search=search, **changes)
    results = play(study, [], learner)
    return Findings(study, summarize(study, results), results)


def marks(axes):
    """Where the best setting and the theorem's are drawn, as (L_n, h), and the legend."""
    places = [np.exp(line.get_xydata()[0]) for line in axes.lines if len(line.get_xydata())]
    return places, [text.get_text() for text in axes.get_legend().get_texts()]


def test_a_grid_is_a_heat_map_of_the_least_risk_over_the_other_sizes():
    drawing = landscape(("h", "L_n"), findings_of())
    assert len(drawing.panels) == len(drawing.figure.axes) == 2
    axes = drawing.figure.axes[0]
    (mesh,) = axes.findobj(QuadMesh)
    assert mesh.get_array().data == pytest.approx(np.array([[0.02, 0.02], [0.02, 0.01], [0.02, 0.02]]))
    assert sorted(text.get_text() for text in axes.texts) == ["1.00%", *["2.00%"] * 5]
    (best, theorem), legend = marks(axes)
    assert best == pytest.approx([64, 4])
    assert legend == ["best setting: h = 4, Lₙ = 64", "Theorem 1: h = 4, Lₙ = 263, outside"]
    assert mesh.get_coordinates()[..., 0].max() < np.log(theorem[0]) < axes.get_xlim()[1]
    assert "Theorem 1's setting lies outside the searched range at every n" in drawing.caption


def test_a_sampled_search_shows_its_points_and_the_theorem_where_it_is():
    findings = findings_of(SPACE | {"h": {"low": 1, "high": 64}, "L_n": {"low": 8, "high": 999}}, "random")
    drawing = landscape(("h", "L_n"), findings)
    axes = drawing.figure.axes[0]
    drawn = np.exp(np.concatenate([points.get_offsets() for points in axes.findobj(PathCollection)])).round()
    assert sorted(map(tuple, drawn)) == sorted({(trial.L_n, trial.h) for trial in findings.searched[60]})
    assert marks(axes)[0][1] == pytest.approx([263, 4])
    assert "outside" not in drawing.caption
    assert findings.summary.sizes[0].theorem_outside == ["I", "N", "d_ff"]


def test_a_prescribed_budget_stands_before_none_and_equal_risks_have_no_scale():
    findings = findings_of(SPACE | {"L_n": [16, 64, "none"]})
    axes = landscape(("h", "L_n"), findings).figure.axes[0]
    assert axes.get_xticks()[1] < np.log(marks(axes)[0][1][0]) < axes.get_xticks()[2]
    flat = findings_of(SPACE | {"h": {"low": 2, "high": 64}, "L_n": 16, "I": 2}, "random")
    assert landscape(("h", "L_n"), flat).figure.axes[1].texts[0].get_text() == "all are\n2.00%"
    said = " ".join(remarks(findings.study, findings.summary, findings.results))
    assert "outside the searched range: in I, N and d_ff for every n." in said


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"landscape": ("h", "L_n"), "landscape-I-N": ("I", "N")}),
        ({"I": 1, "d_ff": [8, 9]}, {"landscape": ("h", "L_n"), "landscape-h-d_ff": ("h", "d_ff")}),
        ({"h": 2, "L_n": 16}, {"landscape": ("I", "N")}),
        ({"h": 2, "L_n": "none", "I": 1}, {"landscape": ("h", "L_n")}),
        ({"L_n": [16, "none"], "I": 1, "h": {"low": 1, "high": 40}}, {"landscape": ("h", "L_n")}),
    ],
)
def test_the_pairs_that_were_searched_are_drawn(changes, expected):
    findings = findings_of(SPACE | changes, sizes=[60])
    assert pairs(findings) == expected
    for pair in expected.values():
        assert "cap on" in landscape(pair, findings).inline()


def test_ties_share_a_rank_and_the_csv_has_every_setting():
    table = _exports.of_a_study(findings_of())["ranking"]
    header, first, tied = table.rows[:3]
    assert dict(zip(header, first, strict=True)).items() >= {"rank": "1", "excess": "1.00%", "note": "winner"}.items()
    expected = {"rank": "2=", "risk": "32.00%", "h cap": "2 to 8", "I": "1, 2", "note": "6 settings tie"}
    assert dict(zip(header, tied, strict=True)).items() >= expected.items()
    rows = list(csv.DictReader(io.StringIO(table.files["csv"].decode())))
    assert [row["rank"] for row in rows] == ["1", *["2"] * 6, *["8"] * 4, ""] * 2
    assert ({row["evaluated_on"] for row in rows}, rows[-1]["status"]) == ({"validation"}, "failed")
