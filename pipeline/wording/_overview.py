"""What several studies found, in a few sentences. Each is referred to by its number."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pipeline.analysis import Contrast, ControlCheck, Summary, Threshold, Verdict
from pipeline.study import SUFFICIENT
from pipeline.wording._answer import Statement
from pipeline.wording._phrases import listed, percent, quantity
from pipeline.wording._terms import MEANINGS

_HEADINGS = {
    "excess_risk": "The excess risk, the share of mistakes above the least possible, against the bound's power",
    "root_l2": f"The root L2 error, {MEANINGS['root_l2']}, against the bound's power",
    "h": "The growth of h, against the prescription",
    "terms": "The growth of the number of terms, against the proof's",
}

_OF_A_CONTROL = {
    Verdict.matches: "matches too",
    Verdict.inconclusive: "is not shown to fail",
    Verdict.not_identifiable: "is not identifiable",
}


def overview(
    summaries: Sequence[Summary],
    contrasts: Iterable[Contrast | None],
    reference: str,
    checks: Sequence[ControlCheck],
    thresholds: Sequence[Threshold],
) -> dict[str, list[Statement]]:
    """Under each heading, the studies that share a verdict."""
    known = {number: one for number, one in enumerate(summaries, 1) if one.bayes_risk is not None}
    verdicts = {
        heading: {number: one.judged[name].verdict for number, one in known.items() if name in one.judged}
        for name, heading in _HEADINGS.items()
    }
    verdicts[f"The slope of the root L2 error, against that of {reference}"] = {
        number: one.verdict for number, one in enumerate(contrasts, 1) if one and one.n_samples and number in known
    }
    verdicts["The share of test rows misclassified, on real data, for which there is no verdict on the theorem"] = {
        number: _test_error(summary) for number, summary in enumerate(summaries, 1) if number not in known
    }
    statements = {"Thresholds": [Statement(f"{one.symbol}:", on_a_threshold(one)) for one in thresholds]}
    statements |= {heading: _grouped(by_study) for heading, by_study in verdicts.items()}
    statements["Negative controls, which should match no (p, K)"] = [_of_a_control(one, summaries) for one in checks]
    return {heading: some for heading, some in statements.items() if some}


def _test_error(summary: Summary) -> str:
    row = summary.largest_tested
    return f"{percent(row.test_errors['best'].estimate)} at n = {row.n_samples:,}" if row else "No result"


def _of_a_control(check: ControlCheck, summaries: Sequence[Summary]) -> Statement:
    parts = []
    for name, code in check.verdict_codes.items():
        fate = _OF_A_CONTROL.get(code, "fails, as it should")
        parts.append(f"{quantity(name, summaries[check.control])} {fate}")
    text = f"{'; '.join(parts)}."
    if not check.studies:
        text += " The studies of that pair have another learner."
    elif Verdict.matches in check.verdict_codes.values():
        text += f" So there a match in {_named([place + 1 for place in check.studies]).lower()} is no evidence of p."
    return Statement(f"{_named([check.control + 1])}, as {check.claim}:", text)


def on_a_threshold(threshold: Threshold) -> str:
    symbol, value, task = threshold.symbol, threshold.sufficient, f"{threshold.task}."
    edges = ", ".join(map(str, threshold.at_an_edge))
    doubt = f" For {symbol} = {edges}, h is at the edge of its range." * bool(edges)
    if value is None:
        return f"{task} No one {symbol} is within {SUFFICIENT} times the least squared L2 error at every n.{doubt}"
    text = f"{task} {symbol} = {value} is within {SUFFICIENT} times the least squared L2 error at every n"
    if value == max(threshold.ratios):
        text += ", but no larger value was tried."
    else:
        text += "." if threshold.stays_within else ", though its intervals do not show that."
    if not (smaller := [other for other in threshold.ratios if other < value]):
        return f"{text} No smaller value was tried.{doubt}"
    fate = "falls further behind" if threshold.below_falls_behind else "is not shown to fall further behind"
    return f"{text} {symbol} = {smaller[-1]} {fate} as n grows.{doubt}"


def _grouped(verdicts: Mapping[int, str]) -> list[Statement]:
    groups = defaultdict(list)
    for number, verdict in verdicts.items():
        groups[verdict].append(number)
    return [Statement(f"{_named(numbers)}:", f"{verdict}.") for verdict, numbers in groups.items()]


def _named(numbers: Sequence[int]) -> str:
    *others, last = numbers
    if len(others) > 1 and last - others[0] == len(others):
        return f"Studies {others[0]} to {last}"
    return f"Studies {listed(map(str, numbers))}" if others else f"Study {last}"
