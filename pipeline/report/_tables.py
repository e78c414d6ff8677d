"""The tables that the terminal does not have."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import get_args

from pipeline.analysis import Comparison, Interval, ProfileReading, Ranked
from pipeline.core import NO_SIZES, OPEN_SIZES, RATES, SYMBOLS, Setting, Sizes
from pipeline.report._findings import Findings, Lineup
from pipeline.trial import Phase
from pipeline.wording import CAPS, phrases

Rows = phrases.Rows

SKIPS_SHOWN = 8  # at each n; the last, since those of a search come first and may be thousands
RANKS_SHOWN = 5


def slopes(findings: Findings) -> Rows:
    rows = [["against n", "comparison", "slope", "95% interval", "theory", "tolerance", "verdict"]]
    for name, slope in findings.summary.judged.items():
        variants: list[tuple[str, Interval, float | None, str]] = [("pure power", slope, slope.theory, slope.verdict)]
        if slope.estimate is not None and slope.theory_with_logs not in (None, slope.theory):
            variants.append(("with logarithms", slope, slope.theory_with_logs, slope.verdict_with_logs))
        if (shorter := slope.without_smallest).estimate is not None and findings.study.sample_sizes[0] in slope.values:
            variants.append(("without least n", shorter, slope.theory, shorter.verdict))
        if slope.estimate is not None and (margin := slope.against_margin):
            variants.append(("by the margin", margin, margin.theory, margin.verdict))
        for place, (variant, fit, theory, verdict) in enumerate(variants):
            figures = [phrases.exponent(fit.estimate), phrases.span(fit), phrases.exponent(theory)]
            quantity = "" if place else phrases.quantity(name, findings.summary)
            rows.append([quantity, variant, *figures, f"±{getattr(fit, 'tolerance', slope.tolerance)}", verdict])
    return rows


def learning_curve(findings: Findings) -> Rows:
    rows = [["Brier score = floor + c·n^β", "estimate", "95% interval"]]
    if (curve := findings.summary.learning_curve) and not curve.obstacle:
        floor = [
            phrases.error(curve.floor.estimate),
            phrases.span(curve.floor, lambda end: phrases.number(end, "z.4f")),
        ]
        rows.append(["exponent β", phrases.exponent(curve.exponent.estimate), phrases.span(curve.exponent)])
        rows += [["floor", *floor], ["c, descriptive", phrases.number(curve.scale, ".3g"), phrases.NOTHING]]
    return rows


def prescriptions(findings: Findings) -> Rows:
    rows = [["n", "h", "I", "N", "d_ff", "L_n, Theorem 1", "L_n, Theorem 2", *["bound with c = 1"] * findings.is_known]]
    if constraint := findings.study.compared_with:
        for n in findings.study.sample_sizes:
            h, I, N, L_n, d_ff = constraint.prescribe(n)
            sizes = (n, h, I, N, d_ff, L_n, constraint.approximation_sizes(n).max_nonzeros)
            rows.append(
                [*map(phrases.number, sizes), *[phrases.number(constraint.bound(n), ",.0%")] * findings.is_known]
            )
    return rows


def profiles(findings: Findings) -> Rows:
    profiled = [row for row in findings.summary.sizes if row.profiles]
    walked = findings.study.profiling.symbol
    caps = [symbol for symbol in SYMBOLS[1:] if symbol != walked and any(symbol in row.profiles for row in profiled)]
    rows = [
        ["n", f"prescribed {walked}", f"best {walked}", "band", *(f"sufficient {symbol}" for symbol in caps), "flags"]
    ]
    for row in profiled:
        heads, constraint = row.profiles[walked], findings.study.compared_with
        band = " to ".join(dict.fromkeys(map(phrases.number, heads.band or [None])))
        prescribed = phrases.number(constraint.prescribe(row.n_samples).by_symbol()[walked] if constraint else None)
        sufficient = [_sufficient(row.profiles.get(symbol)) for symbol in caps]
        rows.append(
            [
                phrases.number(row.n_samples),
                prescribed,
                phrases.number(heads.estimate, ",.1f"),
                band,
                *sufficient,
                _flags(row),
            ]
        )
    return rows


def _sufficient(reading: ProfileReading | None) -> str:
    """Where the least value that was tried suffices, the threshold is no higher."""
    if not reading or reading.estimate is None:
        return phrases.NOTHING
    shown = phrases.number(reading.estimate)
    return f"≤ {shown}" if reading.flaw in ("edge", "cut", "flat", "idle") and reading.estimate > 1 else shown


def _flags(row: Comparison) -> str:
    flags = dict.fromkeys(row.edges, "edge") | {s: one.flaw for s, one in row.profiles.items() if one.flaw}
    return ", ".join(f"{symbol} {flaw}" for symbol, flaw in flags.items()) or phrases.NOTHING


def ranking(findings: Findings) -> Rows:
    """The first ranks at each n, the winner's and any Pareto front. Tied settings share a row."""
    study = findings.study
    columns = CAPS | {"learning_rate": "rate", "penalty": "penalty", "variant": "variant", "nnz": "nnz"}
    measures = ["misclassification_risk", "excess_risk" if findings.is_known else "brier", *study.objective.goals]
    headings = {name: phrases.HEADINGS[name] for name in measures if name != "nnz"}
    ranked = [one for one in findings.ranking if one.rank]
    columns = {name: title for name, title in columns.items() if any(getattr(one.trial, name) for one in ranked)}
    rows = [["n", "rank", *headings.values(), *columns.values(), "note"]]
    for n, at_size in groupby(ranked, lambda one: one.trial.n_samples):
        ranks = [list(tied) for _, tied in groupby(at_size, lambda one: one.rank)]
        for place, tied in enumerate(ranks):
            is_on_front = study.objective.second and tied[0].is_on_front
            if place < RANKS_SHOWN or is_on_front or any(one.is_winner for one in tied):
                cells = [_range_of(name, tied) for name in (*headings, *columns)]
                rank = f"{tied[0].rank}=" if tied[1:] else str(tied[0].rank)
                rows.append(["" if place else phrases.number(n), rank, *cells, _note(tied, findings)])
    return rows


def _range_of(name: str, tied: Sequence[Ranked]) -> str:
    def spelled(value: float | str) -> str:
        if isinstance(value, str):
            return value
        if name in phrases.HEADINGS:
            return phrases.measured(name, value)
        return phrases.number(value, "g") if name in RATES else phrases.size(value)

    values = sorted({value for one in tied if (value := getattr(one.trial, name)) is not None})
    shown = list(dict.fromkeys(map(spelled, values))) or [phrases.NOTHING]
    return ", ".join(shown) if len(shown) <= 2 or name == "variant" else f"{shown[0]} to {shown[-1]}"


def _note(tied: Sequence[Ranked], findings: Findings) -> str:
    notes = {
        "winner": any(one.is_winner for one in tied),
        f"{len(tied):,} settings tie": len(tied) > 1,
        "open sizes": any(one.trial.open_sizes for one in tied),
        "Pareto front": findings.study.objective.second and tied[0].is_on_front,
        "as good as the first": tied[0].rank != 1 and tied[0].is_as_good,
    }
    return ", ".join(note for note, applies in notes.items() if applies)


def selection(findings: Findings) -> Rows:
    score, is_profiled = findings.study.objective.measure, any(row.profiles for row in findings.summary.sizes)
    again = ["on the profiles' seeds"] * is_profiled
    settings = _settings(findings)
    refits = (f"{phrases.CLASSIFIERS[setting]}, tested" for setting in settings)
    rows = [["n", "winner's caps", "in the search", *again, *refits, *["flags"] * (not is_profiled)]]
    for row in findings.summary.sizes:
        if row.winner:
            fresh = [getattr(getattr(row, setting), score, None) for setting in settings]
            scores = (
                phrases.measured(score, one) for one in [row.search_score, *[row.winner_score] * is_profiled, *fresh]
            )
            flags = [] if is_profiled else [_flags(row)]
            rows.append([phrases.number(row.n_samples), _winner(row), *scores, *flags])
    return rows


def _settings(findings: Findings) -> list[str]:
    return ["best", *["open"] * bool(findings.study.open_setting), *["theorem"] * bool(findings.study.constraint)]


def _winner(row: Comparison) -> str:
    assert row.winner
    sizes = OPEN_SIZES if row.best_is_open else Sizes.from_symbols(row.winner)
    return str(Setting(sizes, row.learning_rate, penalty=row.penalty) if sizes in (NO_SIZES, OPEN_SIZES) else sizes)


def baselines(findings: Findings) -> Rows:
    summary, score = findings.summary, findings.study.objective.measure
    has_slopes = bool(summary.rival_slopes)
    rows = [["classifier", *(f"n = {row.n_samples:,}" for row in summary.sizes)]]
    rows[0] += ["slope of root L2", "95% interval"] * has_slopes
    if not any(row.baselines for row in summary.sizes):
        return rows
    outcomes = [{"best": row.best, "open": row.open, "theorem": row.theorem, **row.baselines} for row in summary.sizes]
    for name in (*_settings(findings), *(findings.study.config.baselines or ())):
        scores = (phrases.measured(score, getattr(at_size.get(name), score, None)) for at_size in outcomes)
        fit = {"best": summary.slopes["root_l2"], **summary.rival_slopes}.get(name, Interval())
        rows.append([name, *scores, *[phrases.exponent(fit.estimate), phrases.span(fit)] * has_slopes])
    return rows


def error_ratios(findings: Findings) -> Rows:
    sizes = findings.summary.sizes
    names = dict.fromkeys(name for row in sizes for name in row.error_ratios)
    return [["classifier", *(f"n = {row.n_samples:,}" for row in sizes)]] + [
        [name, *(_ratio(row.error_ratios.get(name, Interval())) for row in sizes)] for name in names
    ]


def thresholds(lineup: Lineup) -> Rows:
    rows = [["size", "n", "ratio", "95% interval", "the ratio's slope"]]
    for threshold in lineup.thresholds:
        for value, ratios in threshold.ratios.items():
            for place, (n, ratio) in enumerate(ratios.items()):
                figures = phrases.number(n), _two_places(ratio.estimate), phrases.span(ratio, _two_places)
                growth = "" if place else phrases.with_span(threshold.growth[value])
                rows.append(["" if place else f"{threshold.symbol} = {value}", *figures, growth])
    return rows


def _ratio(ratio: Interval) -> str:
    return phrases.with_span(ratio, _two_places)


def _two_places(value: float | None) -> str:
    return phrases.number(value, ",.2f")


def trials(findings: Findings) -> Rows:
    study = findings.study
    is_off = {"open": not study.open_setting, "final": not study.config.final_fit}
    phases = [phase for phase in get_args(Phase) if not is_off.get(phase)]
    complete = Counter((study.size_of(one), one.phase) for one in findings.results if one.status == "complete")
    rows = [["n", *phases, "stopped early", "skipped", "failed"]]
    for row in findings.summary.sizes:
        counts = [row.n_samples, *(complete[row.n_samples, phase] for phase in phases), row.stopped_trials]
        failed = ", ".join(f"{count} in {phase}" for phase, count in row.failed_trials.items())
        rows.append([*map(phrases.number, [*counts, len(row.skipped)]), failed or "0"])
    return rows


def skipped(findings: Findings) -> Rows:
    return [["n", "phase", "setting", "reason"]] + [
        [phrases.number(row.n_samples), one.phase, one.setting, one.reason]
        for row in findings.summary.sizes
        for one in row.skipped[-SKIPS_SHOWN:]
    ]


def rivals(lineup: Lineup) -> Rows:
    names = list(dict.fromkeys(name for member in lineup.known.values() for name in member.summary.rival_slopes))
    rows = [["study", "D", "best", *names]]
    for label, member in lineup.known.items() if names else ():
        fits = [
            member.summary.slopes["root_l2"],
            *(member.summary.rival_slopes.get(name, Interval()) for name in names),
        ]
        rows.append([phrases.Verbatim(label), phrases.number(member.n_inputs), *map(_with_half_width, fits)])
    return rows


def _with_half_width(slope: Interval) -> str:
    half = "" if slope.low is None or slope.high is None else f" ± {(slope.high - slope.low) / 2:.3f}"
    return phrases.exponent(slope.estimate) + half


def errors_side_by_side(lineup: Lineup) -> Rows:
    rows = [["study", "n", "seeds", "test error", "95% interval", "nonzeros", "seconds"]]
    for label, one in lineup.tested.items():
        error = phrases.percent(one.error.estimate), phrases.span(one.error, phrases.percent)
        counts = map(phrases.number, (one.n_samples, one.seeds))
        rows.append([phrases.Verbatim(label), *counts, *error, phrases.number(one.nnz), f"{one.seconds:,.1f}"])
    return rows


def members(lineup: Lineup) -> Rows:
    rows = [["study", "learner", "(p, K)", "l", "d", "n", "seeds", "failed", "task"]]
    for label, member in lineup.labelled.items():
        config, facts, sizes = member.study.config, member.study.facts, member.study.sample_sizes
        pairs = str(config.task.constraint) if member.is_known else "unknown"
        span = " to ".join(f"{n:,}" for n in sorted({sizes[0], sizes[-1]}))
        counts = phrases.seeds(member.study), phrases.number(member.summary.trials["failed"])
        shape = map(str, (facts.seq_len, facts.d_token)) if config.learner.has_sizes else [phrases.NOTHING] * 2
        task = phrases.Verbatim(facts.description)
        rows.append([phrases.Verbatim(label), config.learner.kind, pairs, *shape, span, *counts, task])
    return rows
