"""Rebuild the tables and figures of docs/results.md from the kept trials. Nothing is trained.

python results/build.py

The studies are unpacked into runs/results, where `hardmax report` gives the whole report of any of them.
"""

import re
import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from keep import PACKED, RESULTS, unpack

from pipeline.analysis import Verdict, summarize
from pipeline.driver import report_on
from pipeline.report import Findings, Lineup
from pipeline.wording import phrases

DOCS = RESULTS.parent / "docs"
UNPACKED = RESULTS.parent / "runs/results"
TABLE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

RATES = {"(1, 1)": "rate-p1-k1", "(2, 1)": "rate-p2-k1", "sine": "rate-smooth", "(2, 2)": "rate-p2-k2"}
CUBIC = {"(2, 1), cubic": "powers/p2-k1", "sine, cubic": "powers/smooth"}
ARMS = {"units": "hidden units, h = 1", "heads": "heads alone", "both": "d_ff = 2h + 2"}
FIGURES = {
    "worst-case.png": ("worst-case", "excess-risk"),
    "heads.png": ("rate-p1-k1", "heads"),
}
VERDICTS = {
    Verdict.matches: "**matches**",
    Verdict.grows_faster: "faster",
    Verdict.grows_slower: "slower",
    Verdict.decays_faster: "faster",
    Verdict.decays_slower: "slower",
    Verdict.inconclusive: "open",
    Verdict.not_identifiable: "not identifiable",
}
RIVALS = {
    "labels": {"holdout": "the encoder, h from held-out labels", "penalized": "the encoder, by its own penalty"},
    "methods": {
        "spline": "a spline that is told the input",
        "tuned_boosting": "tuned boosting",
        "boosting": "untuned boosting",
        "mlp": "a tuned perceptron",
        "constant": "a constant",
    },
}


@cache
def read(name):
    with TemporaryDirectory() as scratch:
        folder = unpack(RESULTS / name, Path(scratch))
        study, results = folder.read_study(), folder.read_results()
    return Findings(study, summarize(study, results), results)


def signed(value):
    return f"{value:z.3f}".replace("-", "\N{MINUS SIGN}")


def slope(fit):
    if fit is None or fit.estimate is None:
        return ""
    text = signed(fit.estimate) + ("" if fit.high is None else f" ± {fit.high - fit.estimate:.3f}")
    return f"{text}, {VERDICTS[fit.verdict_code]}" if getattr(fit, "verdict_code", None) in VERDICTS else text


def ratio(interval):
    return phrases.with_span(interval, lambda value: f"{value:.2f}" if value < 10 else f"{value:.0f}")


def span(findings):
    return f"{findings.study.sample_sizes[0]:,} to {findings.study.sample_sizes[-1]:,}"


def worst_case():
    summary = read("worst-case").summary
    values = summary.slopes["excess_risk"].values
    yield "n", "Chosen h", "Worst M", "Its excess risk", "A constant's"
    for row in summary.sizes:
        n, constant = row.n_samples, phrases.percent(row.baselines["constant"].excess_risk)
        yield (
            f"{n:,}",
            row.best.h,
            summary.worst_case.n_bumps[n],
            phrases.with_span(values[n], phrases.percent),
            constant,
        )
    yield "Slope", "", "", slope(summary.slopes["excess_risk"]), slope(summary.worst_case.rival_slopes["constant"])


def sizes():
    yield "Function", "n", "Theory", "Best number of terms", "Sufficient L_n"
    for label, name in (RATES | CUBIC).items():
        slopes = read(name).summary.slopes
        yield label, span(read(name)), signed(slopes["h"].theory), slope(slopes["h"]), slope(slopes["L_n"])


def errors():
    yield "Function", "Theory", "Root L2 error", "Theory, by the margin", "Excess risk"
    for label, name in (RATES | CUBIC).items():
        l2, excess = (read(name).summary.slopes[error] for error in ("root_l2", "excess_risk"))
        margin = excess.against_margin
        yield label, signed(l2.theory), slope(l2), signed(margin.theory) if margin else "", slope(margin)


def levels():
    yield "Function", "At n", "Best terms", "Prescribed h", "Root L2 error", "The theorem's sizes over the best"
    for label, name in RATES.items():
        one = read(name)
        last, paired = one.summary.sizes[-1], [row for row in one.summary.sizes if "theorem" in row.error_ratios][-1]
        prescribed = one.study.compared_with.prescribe(last.n_samples).n_heads
        theorem = f"{ratio(paired.error_ratios['theorem'])} at n = {paired.n_samples:,}"
        best = f"{last.profiles['h'].estimate:.1f}"
        yield label, f"{last.n_samples:,}", best, prescribed, phrases.error(last.best.root_l2), theorem


def controls():
    labels, names = zip(*(RATES | CUBIC).items(), strict=True)
    yield "Control", "Judged as (p, K)", "Best number of terms", "Root L2 error"
    for check in Lineup([read(name) for name in names]).control_checks:
        if check.claim.endswith(", 1)"):
            yield labels[check.control], check.claim, *(VERDICTS[code] for code in check.verdict_codes.values())


def arms():
    yield "Function", "Arm", "Terms", "Sufficient L_n", "Heads, and root L2 error, at the largest n"
    for label, task in (("(1, 1)", "p1-k1"), ("(2, 2)", "p2-k2")):
        for arm, words in ARMS.items():
            one = read(f"arms/{task}-{arm}")
            slopes, last = one.summary.slopes, one.summary.sizes[-1].best
            heads = max(trial.heads_needed for trial in one.results if trial.key in last.trials)
            error = phrases.with_span(slopes["root_l2"].values[one.study.sample_sizes[-1]], phrases.error)
            yield label, words, slope(slopes["terms"]), slope(slopes["L_n"]), f"{heads}; {error}"


def thresholds():
    names = sorted(f"thresholds/{folder.name}" for folder in (RESULTS / "thresholds").iterdir())
    yield "Size", *(f"n = {n:,}" for n in read(names[0]).study.sample_sizes), "Slope"
    for found in Lineup([read(name) for name in names]).thresholds:
        for value, ratios in found.ratios.items():
            size = f"{found.symbol} = {value}"
            growth = slope(found.growth[value])
            yield f"**{size}**" if value == found.sufficient else size, *map(ratio, ratios.values()), growth


def rivals():
    yield "Classifier", *(f"n = {n:,}" for n in read("rivals/labels").study.sample_sizes)
    for member, labels in RIVALS.items():
        for name, label in labels.items():
            yield label, *(ratio(row.error_ratios[name]) for row in read(f"rivals/{member}").summary.sizes)


def lengths():
    yield "l", "Terms", *(f"n = {n:,}" for n in read("lengths/l8-pooled").study.sample_sizes), "Nonzeros", "A constant"
    for length in (8, 32, 128):
        for kind in ("pooled", "unpooled"):
            rows = read(f"lengths/l{length}-{kind}").summary.sizes
            each, constant = (f"{row.best.root_l2:.3f}" for row in rows), rows[-1].baselines["constant"].root_l2
            yield length, kind, *each, f"{rows[-1].best.nnz:,.0f}", f"{constant:.3f}"


def costs():
    yield "Study", "Trials", "Minutes of one core"
    for study in sorted({path.relative_to(RESULTS).parts[0] for path in RESULTS.rglob(PACKED)}):
        names = (str(path.parent.relative_to(RESULTS)) for path in (RESULTS / study).rglob(PACKED))
        trials = [trial for name in names for trial in read(name).results]
        yield f"`{study}`", f"{len(trials):,}", f"{sum(trial.seconds for trial in trials) / 60:.0f}"


TABLES = {
    one.__name__: one for one in (worst_case, sizes, errors, levels, controls, arms, thresholds, rivals, lengths, costs)
}


def as_markdown(rows):
    header, *body = (f"| {' | '.join(map(str, row))} |\n" for row in rows)
    return "".join([header, "|---" * (header.count("|") - 1) + "|\n", *body])


def page():
    """docs/results.md, with each table made anew."""
    text = (DOCS / "results.md").read_text("utf-8")
    return TABLE.sub(lambda found: found[1] + as_markdown(TABLES[found[2]]()) + found[3], text)


def main():
    (DOCS / "results.md").write_text(page(), "utf-8")
    for packed in RESULTS.rglob(PACKED):
        unpack(packed.parent, UNPACKED / packed.parent.relative_to(RESULTS))
    for file, (name, figure) in FIGURES.items():
        report = report_on([UNPACKED / name], None, print)
        shutil.copy(report.folder.figures / f"{figure}.png", DOCS / file)


if __name__ == "__main__":
    main()
