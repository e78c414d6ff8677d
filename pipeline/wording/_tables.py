from collections.abc import Mapping

from pipeline.analysis import Contrast, Summary
from pipeline.core import SYMBOLS
from pipeline.wording._phrases import (
    HEADINGS,
    Rows,
    Verbatim,
    exponent,
    measured,
    number,
    quantity,
    size,
    span,
    with_span,
)

_KNOWN = {name: HEADINGS[name] for name in ("misclassification_risk", "excess_risk", "root_l2")}
_UNKNOWN = {"misclassification_risk": "test error", "brier": "Brier"}
_RATES = {"learning_rate": "rate", "penalty": "penalty"}
CAPS = {symbol: symbol for symbol in SYMBOLS} | {"h": "h cap", "L_n": "L_n cap"}
"""The headings of a setting's sizes. Two are marked, as "best h" and "sufficient L_n" are other things."""
_SLOPE_COLUMNS = ["slope", "95% interval", "theory", "verdict"]


def comparison_table(summary: Summary) -> Rows:
    errors = _UNKNOWN if summary.bayes_risk is None else _KNOWN
    errors = errors | {name: HEADINGS[name] for name in summary.objective if name in HEADINGS.keys() - errors.keys()}
    rates = {name: title for name, title in _RATES.items() if any(getattr(row, name) for row in summary.sizes)}
    has_total = any(row.nnz_total for row in summary.sizes)
    five = CAPS | {"h_used": f"{summary.h_counts}s"}
    sizes = (five if all(row.best.h for row in summary.sizes if row.best) else {}) | {"nnz": "nnz"}
    rows = [["n", "setting", *rates.values(), *sizes.values(), *["total"] * has_total, *errors.values()]]
    for row in summary.sizes:
        for setting, outcome in {"best": row.best, "open": row.open, "theorem": row.theorem}.items():
            if outcome or setting == "best":
                cells = [number(row.rate_of(setting, name), "g") for name in rates]
                cells += [size(getattr(outcome, name, None), ".0f") for name in sizes]
                cells += [number(row.nnz_total.get(setting), ".0f")] * has_total
                cells += [measured(name, getattr(outcome, name, None)) for name in errors]
                name = f"best, {row.variant}" if setting == "best" and row.variant else setting
                rows.append([f"{row.n_samples:,}" if setting == "best" else "", name, *cells])
    return rows


def slope_table(summary: Summary) -> Rows:
    return [["against n", *_SLOPE_COLUMNS]] + [
        [quantity(name, summary), exponent(slope.estimate), span(slope), exponent(slope.theory), slope.verdict]
        for name, slope in summary.judged.items()
    ]


def slopes_side_by_side(summaries: Mapping[str, Summary]) -> Rows:
    """Of the studies with a known posterior, each under its label."""
    return [["study", "against n", *_SLOPE_COLUMNS]] + [
        ["" if place else Verbatim(label), *row]
        for label, summary in summaries.items()
        if summary.bayes_risk is not None
        for place, row in enumerate(slope_table(summary)[1:])
    ]


def contrast_table(contrasts: Mapping[str, Contrast]) -> Rows:
    return [["study", "slope difference", "error ratio", "at n", "verdict"]] + [
        [
            Verbatim(label),
            with_span(contrast.slope_difference),
            with_span(contrast.error_ratio, lambda ratio: number(ratio, ".2f")),
            number(contrast.n_samples),
            contrast.verdict,
        ]
        for label, contrast in contrasts.items()
    ]
