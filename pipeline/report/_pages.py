"""The two pages: of one study, and of several side by side."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.core import __version__
from pipeline.report import _design, _tables
from pipeline.report._exports import Table
from pipeline.report._findings import Findings, Lineup
from pipeline.report._plots import Plot
from pipeline.report._typesetting import html, kinds
from pipeline.study import NEAR_OPTIMAL, SUFFICIENT
from pipeline.wording import (
    answer,
    as_good,
    on_the_confusion,
    on_the_intervals,
    on_the_scores,
    overview,
    phrases,
    remarks,
    terms,
)


def study_page(findings: Findings, plots: Mapping[str, Plot], tables: Mapping[str, Table]) -> str:
    study, summary = findings.study, findings.summary
    return _render(
        "study",
        findings=findings,
        plots=plots,
        tables=tables,
        main=_first_drawn(plots, ["excess-risk", "root-l2", "test-error"]),
        answer=answer(study, summary),
        terms=terms(study),
        on_the_intervals=on_the_intervals(study.facts),
        on_the_scores=on_the_scores(study.facts.classes),
        on_the_confusion=on_the_confusion(summary),
        as_good=as_good(study),
        has_front=bool(study.objective.second),
        remarks=list(remarks(study, summary, findings.results)),
        score=phrases.ERRORS[study.objective.measure],
        excess=phrases.EXCESSES[study.objective.measure],
        near_optimal=NEAR_OPTIMAL,
        sufficient=SUFFICIENT,
    )


def side_by_side_page(
    lineup: Lineup, plots: Mapping[str, Plot], tables: Mapping[str, Table], links: Sequence[str]
) -> str:
    """`links` has the address of each study's own report, or nothing where there is none."""
    labelled = lineup.labelled.items()
    notes = {label: list(remarks(one.study, one.summary, one.results)) for label, one in labelled}
    first, *others = notes.values()
    return _render(
        "several",
        lineup=lineup,
        plots=plots,
        tables=tables,
        main=_first_drawn(plots, ["excess-risk", "test-errors", "task-1-excess-risk", "root-l2"]),
        terms=terms(*(one.study for one in lineup.members)),
        by_task=[name for name in plots if name.startswith("task-")],
        overview=overview(
            [*lineup.summaries.values()],
            [lineup.contrasts.get(label) for label in lineup.labelled],
            lineup.reference,
            lineup.control_checks,
            lineup.thresholds,
        ),
        links=dict(zip(lineup.labelled, links, strict=True)),
        answers={label: answer(one.study, one.summary) for label, one in labelled},
        remarks=notes,
        shared_remarks=[note for note in first if all(note in other for other in others)],
    )


def _first_drawn(plots: Mapping[str, Plot], names: Sequence[str]) -> str:
    return next((name for name in names if name in plots and plots[name].svg), "")


def _render(page: str, **context: Any) -> str:
    return _environment().get_template(f"{page}.html.jinja").render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("pipeline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"typeset": html, "kinds": kinds}
    environment.globals |= {"design": _design, "version": __version__}
    environment.globals |= {"skips_shown": _tables.SKIPS_SHOWN, "ranks_shown": _tables.RANKS_SHOWN}
    return environment
