"""A study's saved views, in the form in which the UI keeps them.

MLflow does not document that form: tests/tracking/test_ui.py pins it. The UI's own table shows no metric or parameter.

Once a view is open, the UI writes its filter and order into the address, and ignores the saved view of any address that
has those. So after Back or a reload, the columns and charts are those that the browser has stored for the experiment.
Its button "Override saved view" stores them, and the views share theirs, so that one click serves for all.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pipeline.core import RATES, SYMBOLS
from pipeline.study import Study
from pipeline.tracking._labels import RISK
from pipeline.tracking._links import START, study_filter, view_key

_PREFIX = "mlflow.sharedViewState."
_OURS = re.compile(rf"{re.escape(_PREFIX)}.+-({START}|trials|baselines|compare|curves|(test|search)-\d+)")
_NAME, _CREATED = "attributes.`Run Name`", "runDateAndNestInfo"

# In pixels. Up to the risk they fit a window of 1,366 beside the assistant, which the UI opens on a first visit.
# The name repeats the columns but for its first word, the phase. The date cannot be left out, only squeezed.
_WIDTHS = {
    _NAME: 116,
    _CREATED: 24,
    "params.`n_samples`": 86,
    **{f"params.`{symbol}`": width for symbol, width in zip(SYMBOLS, (48, 34, 44, 62, 48), strict=True)},
    "metrics.`nnz`": 56,
    f"metrics.`{RISK}`": 166,
    **{f"params.`{name}`": 110 for name in ("baseline", *RATES, "variant", "open_sizes")},
    "tags.`evaluated_on`": 110,
    "params.`seed`": 60,
    **{f"metrics.`{name}`": 110 for name in ("n_complete", "excess_risk", "root_l2", "brier", "log_loss")},
    "tags.`status`": 90,
}


class _View(NamedTuple):
    name: str
    state: dict[str, Any]


def view_tag(study_id: str, view: str) -> str:
    return _PREFIX + view_key(study_id, view)


def view_tags(study: Study, study_id: str, n_tested: int | None, started: int) -> dict[str, str]:
    """Tags of the experiment. The study's link opens on the test scores at `n_tested`, or else on the search."""
    return {
        view_tag(study_id, key): json.dumps({"name": name, "createdAt": started - place, "state": json.dumps(state)})
        for place, (key, (name, state)) in enumerate(_views(study, study_id, n_tested).items())
    }


def unlisted(tags: Mapping[str, str]) -> dict[str, str]:
    """Our views among these tags, in a form that stays out of the menu, though their links still work.

    Studies of one name share an experiment, and the UI lets a user save no view once its menu has forty.
    """
    views = {tag: json.loads(text) for tag, text in tags.items() if _OURS.fullmatch(tag) and text.startswith('{"name"')}
    return {tag: view["state"] for tag, view in views.items()}


def curve_names(study: Study) -> list[str]:
    """The quantities that are drawn over n, the main ones first."""
    has_sizes = study.config.learner.has_sizes
    return [*["h", "L_n"] * has_sizes, RISK, study.usual_measure, *(["I", "N", "d_ff"] if has_sizes else ["nnz"])]


def tested_settings(study: Study) -> str:
    return "best and theorem's" if study.constraint else "best setting"


def _views(study: Study, study_id: str, n_tested: int | None) -> dict[str, _View]:
    """By key, in the menu's order. No ranking mixes validation and test scores, or baselines and settings."""
    layout = _columns(study) | _section("Best and prescribed settings; the step is n", _curves(study), columns=2)

    def view(name: str, *conditions: str, **changes: Any) -> _View:
        where = " and ".join([study_filter(study_id), *conditions])
        order = {"searchFilter": where, "orderByKey": f"metrics.`{RISK}`", "orderByAsc": True}
        return _View(f"{name} · {study_id[:8]}", layout | order | changes)

    searched, tested = "tags.phase = 'search'", "tags.evaluated_on = 'test' and tags.phase != 'baseline'"
    views = {}
    for n in reversed(study.sample_sizes):
        at_n = f"params.n_samples = '{n}'"
        views[f"test-{n}"] = view(f"Test, n={n}: {tested_settings(study)}", at_n, tested, "tags.phase != 'final'")
        views[f"search-{n}"] = view(f"Validation, n={n}: the search", at_n, searched)
    if study.config.baselines:
        views["baselines"] = view("Test, every n: baselines", "tags.phase = 'baseline'")
    views["trials"] = view("All trials, unranked", "tags.level != 'size'", **_unranked(study, layout))
    views["curves"] = view("Curves over n, in the chart view", "tags.level = 'study'")
    parallel = _section("Search trials", [_parallel_coordinates(study)], columns=1)
    views["compare"] = view("Parallel coordinates, in the chart view", searched, "tags.status = 'complete'", **parallel)
    start = views[f"test-{n_tested}"] if n_tested else view("Validation, every n: the search", searched)
    return {START: start._replace(name=f"{start.name}, start")} | views


def _columns(study: Study) -> dict[str, Any]:
    """The UI leaves out those that no run has, such as the five sizes among baselines."""
    unwanted = "params.`seed`" if study.config.tracking.runs == "setting" else "metrics.`n_complete`"
    widths = {column: width for column, width in _WIDTHS.items() if column != unwanted}
    return {"selectedColumns": list(widths)[2:], "columnOrder": list(widths), "columnWidths": widths}


def _unranked(study: Study, layout: Mapping[str, Any]) -> dict[str, Any]:
    """Sorted by level, the study's run comes first and the newest trials follow it, with nothing to unfold."""
    return {
        "orderByKey": "tags.`level`",
        "orderByAsc": study.config.tracking.runs == "trial",  # in the alphabet, study lies between setting and trial
        "columnWidths": layout["columnWidths"] | {_NAME: 430, _CREATED: 150},
    }


def _parallel_coordinates(study: Study) -> dict[str, Any]:
    searched = study.space_at(study.sample_sizes[-1]).axes()
    axes = ["n_samples", *(symbol for symbol, values in searched.items() if len(values) > 1)]
    return {"type": "PARALLEL", "selectedParams": axes, "selectedMetrics": [RISK], "showAllRuns": True}


def _curves(study: Study) -> list[dict[str, Any]]:
    return [
        {
            "type": "LINE",
            "metricKey": f"best_{name}",
            "selectedMetricKeys": [f"best_{name}", *[f"theorem_{name}"] * bool(study.constraint)],
            "xAxisKey": "step",
            "xAxisScaleType": "log",
            "scaleType": "log",
            "displayPoints": True,
            "lineSmoothness": 0,  # if left out, the UI smooths
        }
        for name in curve_names(study)
    ]


def _section(title: str, charts: list[dict[str, Any]], columns: int) -> dict[str, Any]:
    """The UI adds a chart of its own for each metric, below this section."""
    return {
        "compareRunSections": [
            {"uuid": "own", "name": title, "display": True, "isReordered": True, "columns": columns}
        ],
        "compareRunCharts": [chart | {"uuid": f"own-{i}", "metricSectionId": "own"} for i, chart in enumerate(charts)],
        "isAccordionReordered": True,
        "runListHidden": True,
    }
