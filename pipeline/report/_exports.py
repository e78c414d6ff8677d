"""The main tables as files: LaTeX as the page shows them, and CSV with every digit."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from io import StringIO
from typing import Any

from pipeline.analysis import Summary
from pipeline.core import inert
from pipeline.report import _tables
from pipeline.report._findings import Findings, Lineup
from pipeline.report._typesetting import kinds, latex
from pipeline.wording import (
    comparison_table,
    confusion_table,
    contrast_table,
    error_table,
    phrases,
    slope_table,
    slopes_side_by_side,
)

_Record = dict[str, Any]
_LATEX = {  # a column's alignment and its cells
    "number": ("r", "%s"),
    "word": ("l", "%s"),
    "prose": ("l", r"\parbox[t]{0.3\linewidth}{\raggedright %s\strut}"),
}
_TABULAR = r"""{\small\setlength{\tabcolsep}{3pt}%%
\begin{tabular}{@{}%s@{}}
\hline
%s
\hline
\end{tabular}}
"""


def of_a_study(findings: Findings) -> dict[str, bytes]:
    summary = findings.summary
    files = _files("settings", comparison_table(summary), list(_settings(findings)))
    files |= _files("test-errors", error_table(summary), list(_test_errors(summary)))
    files |= _files("confusion", confusion_table(summary), list(_confusion(summary)))
    if curve := summary.learning_curve:
        parts = {"exponent": dict(curve.exponent), "floor": dict(curve.floor), "scale": {"estimate": curve.scale}}
        records = [{"parameter": name, **figures} for name, figures in parts.items()]
        return files | _files("learning-curve", _tables.learning_curve(findings), records)
    return files | _files("slopes", slope_table(summary), list(_slopes(summary)))


def of_several(lineup: Lineup) -> dict[str, bytes]:
    slopes = [{"study": one.summary.name, **row} for one in lineup.known.values() for row in _slopes(one.summary)]
    names = {label: summary.name for label, summary in lineup.summaries.items()}
    contrasts = [
        {"study": names[label], "reference": names[lineup.against[label]], **_flat(contrast.model_dump())}
        for label, contrast in lineup.contrasts.items()
    ]
    files = _files("slopes", slopes_side_by_side(lineup.summaries), slopes)
    tested = [
        _flat({"study": names[label], **one._asdict(), "error": dict(one.error)})
        for label, one in lineup.tested.items()
    ]
    files |= _files("test-errors", _tables.errors_side_by_side(lineup), tested)
    return files | _files("contrasts", contrast_table(lineup.contrasts), contrasts)


def _settings(findings: Findings) -> Iterator[_Record]:
    unknown = set() if findings.is_known else {"excess_risk", "root_l2"}
    for row in findings.summary.sizes:
        for setting, outcome in {"best": row.best, "theorem": row.theorem, "open": row.open, **row.baselines}.items():
            record: _Record = {"n_samples": row.n_samples, "setting": setting}
            if outcome:
                rate = row.rate_of(setting, "learning_rate")
                figures = outcome.model_dump(exclude={"trials", *unknown})
                figures |= {"nnz_total": row.nnz_total[setting]} if setting in row.nnz_total else {}
                figures |= {"variant": row.variant} if row.variant and setting == "best" else {}
                figures |= {"penalty": row.penalty} if row.penalty and setting == "best" else {}
                yield record | figures | {"learning_rate": rate, "seeds": len(outcome.trials)}
            elif setting == "best":
                yield record


def _test_errors(summary: Summary) -> Iterator[_Record]:
    for row in summary.sizes:
        for setting, interval in row.test_errors.items():
            yield {"n_samples": row.n_samples, "setting": setting, **dict(interval)}


def _confusion(summary: Summary) -> Iterator[_Record]:
    if (model := summary.winning_model) and model.confusion:
        for true, row in zip(model.classes, model.confusion, strict=True):
            for predicted, count in zip(model.classes, row, strict=True):
                yield {"true": true, "predicted": predicted, "count": count}


def _slopes(summary: Summary) -> Iterator[_Record]:
    for name, slope in summary.slopes.items():
        yield {"quantity": name, **_flat(slope.model_dump(exclude={"values", "local"}))}


def _flat(record: Mapping[str, Any]) -> _Record:
    flat: _Record = {}
    for name, value in record.items():
        flat |= {f"{name}_{part}": one for part, one in value.items()} if isinstance(value, dict) else {name: value}
    return flat


def _files(name: str, rows: phrases.Rows, records: Sequence[_Record]) -> dict[str, bytes]:
    return {f"{name}.csv": _as_csv(records).encode(), f"{name}.tex": _as_latex(rows).encode()} if rows[1:] else {}


def _as_csv(records: Sequence[_Record]) -> str:
    text = StringIO()
    writer = csv.DictWriter(text, {name: None for record in records for name in record}, lineterminator="\n")
    writer.writeheader()
    writer.writerows(
        {name: inert(cell) if isinstance(cell, str) else cell for name, cell in record.items()} for record in records
    )
    return text.getvalue()


def _as_latex(rows: phrases.Rows) -> str:
    """A bare tabular, which needs no package."""
    columns, cells = zip(*(_LATEX[kind] for kind in kinds(rows)), strict=True)
    header, *body = (" & ".join(cell % latex(text) for cell, text in zip(cells, row, strict=True)) for row in rows)
    lines = [rf"{header} \\", r"\hline", *(rf"{row} \\" for row in body)]
    return _TABULAR % ("".join(columns), "\n".join(lines))
