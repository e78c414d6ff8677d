"""A study's saved views, in the form in which the UI keeps them.

MLflow does not document that form: tests/tracking/test_ui.py pins it.
The UI's own table shows no metric or parameter, and cuts each trial's name off before the part that tells it apart.
"""

import json
from typing import Any

from pipeline.study import Study
from pipeline.tracking._links import study_filter, view_key

_NAME_COLUMN = "attributes.`Run Name`"
_RISK = "misclassification_risk"


def view_tag(study_id: str, view: str) -> str:
    return f"mlflow.sharedViewState.{view_key(study_id, view)}"


def view_tags(study: Study, study_id: str, now: int) -> dict[str, str]:
    """Tags of the experiment, which other studies of the same name share."""
    own = study_filter(study_id)
    views = {"trials": _trials(study, own), "compare": _parallel_coordinates(study, own), "curves": _curves(study, own)}
    return {
        view_tag(study_id, view): json.dumps(
            {"name": f"{view} of {study_id[:8]}", "createdAt": now, "state": json.dumps(state)}
        )
        for view, state in views.items()
    }


def _trials(study: Study, own: str) -> dict[str, Any]:
    """Sorted by level, the study's run comes first and the newest trials follow it, with nothing to unfold."""
    columns = [f"metrics.`{name}`" for name in (_RISK, study.score_name, "nnz")]
    by_setting = study.config.tracking.runs == "setting"
    columns += ["metrics.`n_complete`"] * by_setting + ["tags.`evaluated_on`", "tags.`status`"]
    widths = {_NAME_COLUMN: 430} | dict.fromkeys(columns, 110) | {columns[0]: 190}
    return {
        "searchFilter": f"{own} and tags.level != 'size'",
        "orderByKey": "tags.`level`",
        "orderByAsc": not by_setting,  # in the alphabet, study lies between setting and trial
        "selectedColumns": columns,
        "columnOrder": list(widths),
        "columnWidths": widths,
    }


def _parallel_coordinates(study: Study, own: str) -> dict[str, Any]:
    searched = study.space_at(study.sample_sizes[-1]).axes()
    axes = ["n_samples", *(symbol for symbol, values in searched.items() if len(values) > 1)]
    chart = {"type": "PARALLEL", "selectedParams": axes, "selectedMetrics": [_RISK], "showAllRuns": True}
    return _trials(study, own) | {
        "searchFilter": f"{own} and tags.phase = 'search' and tags.status = 'complete'",
        "orderByKey": f"metrics.`{_RISK}`",
        "orderByAsc": True,
        **_section("Search trials", [chart], columns=1),
    }


def _curves(study: Study, own: str) -> dict[str, Any]:
    charts = [
        {
            "type": "LINE",
            "metricKey": f"best_{name}",
            "selectedMetricKeys": [f"best_{name}", f"theorem_{name}"],
            "xAxisKey": "step",
            "xAxisScaleType": "log",
            "scaleType": "log",
            "displayPoints": True,
            "lineSmoothness": 0,  # if left out, the UI smooths
        }
        for name in ("h", "L_n", _RISK, study.score_name, "I", "N", "d_ff")
    ]
    return {
        "searchFilter": f"{own} and tags.level = 'study'",
        **_section("Best and prescribed settings; the step is n", charts, columns=2),
    }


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
