from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.analysis import Summary, comparison_table, remarks, slope_table
from pipeline.core import __version__
from pipeline.report._figures import draw
from pipeline.study import Dimension, Range, RateRange, Study
from pipeline.trial import TrialResult


def render_report(study: Study, summary: Summary, results: Sequence[TrialResult]) -> str:
    environment = Environment(
        loader=PackageLoader("pipeline.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    refitted = [row for row in summary.sizes if row.best and row.best.trials]
    return environment.get_template("report.html.jinja").render(
        study=study,
        summary=summary,
        largest=refitted[-1] if refitted else None,
        comparison=comparison_table(summary),
        slopes=slope_table(summary),
        remarks=list(remarks(study, summary, results)),
        plots=draw(study, summary, results),
        space={symbol: _in_words(dimension) for symbol, dimension in study.config.space.dimensions().items()},
        devices=sorted({result.device for result in results}),
        version=__version__,
    )


def _in_words(dimension: Dimension) -> str:
    if isinstance(dimension, Range | RateRange):
        return f"{dimension.low} to {dimension.high}" + (", on a log scale" if dimension.log else "")
    return ", ".join(map(str, dimension)) if isinstance(dimension, tuple) else str(dimension)
