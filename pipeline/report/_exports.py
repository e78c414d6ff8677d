"""Every table of a page, under the name of its files: LaTeX as the page shows it, and CSV with every digit."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from io import StringIO
from typing import Any, NamedTuple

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
    score_table,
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


class Table(NamedTuple):
    """`records` are for a CSV that holds more than the page shows. `n_labels` columns say what a row is."""

    rows: phrases.Rows
    records: Sequence[_Record] = ()
    n_labels: int = 1

    @property
    def files(self) -> dict[str, bytes]:
        """By format."""
        records = self.records or list(_as_records(self.rows))
        return {"csv": _as_csv(records).encode(), "tex": _as_latex(self.rows).encode()}


def of_a_study(findings: Findings) -> dict[str, Table]:
    summary = findings.summary
    tables = {
        "settings": Table(comparison_table(summary), list(_settings(findings)), n_labels=2),
        "test-errors": Table(error_table(summary), list(_test_errors(summary))),
        "test-scores": Table(score_table(summary)),
        "confusion": Table(confusion_table(summary), list(_confusion(summary))),
        "prescriptions": Table(_tables.prescriptions(findings)),
        "ranking": Table(_tables.ranking(findings), [one.record(findings.study) for one in findings.ranking], 2),
        "baselines": Table(_tables.baselines(findings)),
        "error-ratios": Table(_tables.error_ratios(findings), list(_error_ratios(summary))),
        "profiles": Table(_tables.profiles(findings)),
        "winners": Table(_tables.selection(findings)),
        "trial-counts": Table(_tables.trials(findings)),
        "skipped": Table(_tables.skipped(findings)),
    }
    if curve := summary.learning_curve:
        parts = {"exponent": dict(curve.exponent), "floor": dict(curve.floor), "scale": {"estimate": curve.scale}}
        records = [{"parameter": name, **figures} for name, figures in parts.items()]
        tables["learning-curve"] = Table(_tables.learning_curve(findings), records)
    else:
        tables["slopes"] = Table(_tables.slopes(findings), list(_slopes(summary)), n_labels=2)
    return {name: table for name, table in tables.items() if table.rows[1:]}


def of_several(lineup: Lineup) -> dict[str, Table]:
    slopes = [{"study": one.summary.name, **row} for one in lineup.known.values() for row in _slopes(one.summary)]
    names = {label: summary.name for label, summary in lineup.summaries.items()}
    contrasts = [
        {"study": names[label], "reference": names[lineup.against[label]], **_flat(contrast.model_dump())}
        for label, contrast in lineup.contrasts.items()
    ]
    tested = [
        _flat({"study": names[label], **one._asdict(), "error": dict(one.error)})
        for label, one in lineup.tested.items()
    ]
    tables = {
        "slopes": Table(slopes_side_by_side(lineup.summaries), slopes, n_labels=2),
        "test-errors": Table(_tables.errors_side_by_side(lineup), tested),
        "contrasts": Table(contrast_table(lineup.contrasts), contrasts),
        "thresholds": Table(_tables.thresholds(lineup), list(_thresholds(lineup)), n_labels=2),
        "baseline-slopes": Table(_tables.rivals(lineup)),
        "studies": Table(_tables.members(lineup)),
    }
    return {name: table for name, table in tables.items() if table.rows[1:]}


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


def _error_ratios(summary: Summary) -> Iterator[_Record]:
    for row in summary.sizes:
        for setting, interval in row.error_ratios.items():
            yield {"n_samples": row.n_samples, "setting": setting, **dict(interval)}


def _thresholds(lineup: Lineup) -> Iterator[_Record]:
    for threshold in lineup.thresholds:
        for value, ratios in threshold.ratios.items():
            for n, ratio in ratios.items():
                record: _Record = {"task": threshold.task, "size": threshold.symbol, "value": value, "n_samples": n}
                yield _flat(record | {"ratio": dict(ratio), "slope": dict(threshold.growth[value])})


def _confusion(summary: Summary) -> Iterator[_Record]:
    if (model := summary.winning_model) and model.confusion:
        for true, row in zip(model.classes, model.confusion, strict=True):
            for predicted, count in zip(model.classes, row, strict=True):
                yield {"true": true, "predicted": predicted, "count": count}


def _slopes(summary: Summary) -> Iterator[_Record]:
    for name, slope in summary.judged.items():
        yield {
            "quantity": name,
            **_flat(slope.model_dump(exclude={"values", "local", *["against_margin"] * (not slope.against_margin)})),
        }


def _flat(record: Mapping[str, Any]) -> _Record:
    flat: _Record = {}
    for name, value in record.items():
        flat |= {f"{name}_{part}": one for part, one in value.items()} if isinstance(value, dict) else {name: value}
    return flat


def _as_records(rows: phrases.Rows) -> Iterator[_Record]:
    header, *body = rows
    for row in body:
        cells = (cell.value if isinstance(cell, phrases.Number) else cell for cell in row)
        yield {name: None if cell == phrases.NOTHING else cell for name, cell in zip(header, cells, strict=True)}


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
