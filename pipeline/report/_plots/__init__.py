"""Every figure, under the name of its files. The templates say where each goes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from pipeline.core import SYMBOLS
from pipeline.report._findings import Findings, Lineup
from pipeline.report._plots import _calibration, _columns, _landscape, _profiles, _rates, _search, _several, _task
from pipeline.report._plots._calibration import calibration_plot as calibration_plot
from pipeline.report._plots._canvas import Drawing, Drawn, styled

_FILE_FORMATS = ("pdf", "png")

_OF_A_STUDY: dict[str, Callable[[Findings], Drawn]] = {
    "root-l2": partial(_rates.errors, "root_l2"),
    "excess-risk": partial(_rates.errors, "excess_risk"),
    "brier": partial(_rates.errors, "brier"),
    "test-error": partial(_rates.errors, "misclassification_risk"),
    "calibration": _calibration.calibration,
    "columns": _columns.effects,
    "heads": _rates.heads,
    "nonzeros": _rates.nonzeros,
    "local-slopes": _rates.local_slopes,
    **{f"profile-{symbol}": partial(_profiles.profile, symbol) for symbol in SYMBOLS},
    "members": _profiles.members,
    "search-and-fresh": _search.optimism,
    "history": _search.history,
    "importances": _search.importances,
    "front": _search.front,
    "learning-rates": partial(_search.rates, "learning_rate"),
    "penalties": partial(_search.rates, "penalty"),
    "training-curves": _search.training_curves,
    "posterior": _task.posterior,
    "margin": _task.margin,
}
_OF_SEVERAL: dict[str, Callable[[Lineup], Drawn]] = {
    "test-errors": _several.errors_in_rows,
    "slopes": _several.forest,
    "root-l2": partial(_several.errors, "root_l2"),
    "excess-risk": partial(_several.errors, "excess_risk"),
    "brier": partial(_several.errors, "brier"),
    "slope-by-dimension": _several.slope_by_dimension,
    "error-by-dimension": _several.error_by_dimension,
}

_Subject = TypeVar("_Subject")


class Plot(NamedTuple):
    """Without an SVG, the caption says why there is none."""

    svg: str
    caption: str
    files: dict[str, bytes]  # by format
    has_panels: bool = False


def of_a_study(findings: Findings) -> dict[str, Callable[[Findings], Drawn]]:
    return _OF_A_STUDY | {
        name: partial(_landscape.landscape, pair) for name, pair in _landscape.pairs(findings).items()
    }


def of_several(lineup: Lineup) -> dict[str, Callable[[Lineup], Drawn]]:
    return _OF_SEVERAL | {
        f"task-{place + 1}-{name.replace('_', '-')}": partial(_several.errors_on_a_task, name, place)
        for place in range(len(lineup.by_task))
        for name in ("root_l2", "excess_risk")
    }


def draw(plots: Mapping[str, Callable[[_Subject], Drawn]], subject: _Subject, with_files: bool) -> dict[str, Plot]:
    with styled():
        return {name: _saved(drawn, with_files) for name, plot in plots.items() if (drawn := plot(subject))}


def _saved(drawn: Drawing | str, with_files: bool) -> Plot:
    if isinstance(drawn, str):
        return Plot("", drawn, {})
    files = {kind: drawn.saved_as(kind) for kind in _FILE_FORMATS if with_files}
    return Plot(drawn.inline(), drawn.caption, files, bool(drawn.panels))
