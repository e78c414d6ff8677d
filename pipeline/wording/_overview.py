"""What several studies found, in a few sentences. Each is referred to by its number."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pipeline.analysis import Contrast, Slope, Summary, difference
from pipeline.study import Study
from pipeline.wording._answer import Statement
from pipeline.wording._phrases import listed, percent, quantity
from pipeline.wording._terms import MEANINGS

_HEADINGS = {
    "excess_risk": "The excess risk, the share of mistakes above the least possible, against the bound's power",
    "root_l2": f"The root L2 error, {MEANINGS['root_l2']}, against the bound's power",
    "h": "The growth of h, against the prescription",
}


def overview(
    studies: Sequence[Study], summaries: Sequence[Summary], contrasts: Iterable[Contrast | None], reference: str
) -> dict[str, list[Statement]]:
    """Under each heading, the studies that share a verdict."""
    known = {number: one for number, one in enumerate(summaries, 1) if one.bayes_risk is not None}
    verdicts = {
        heading: {number: summary.slopes[name].verdict for number, summary in known.items()}
        for name, heading in _HEADINGS.items()
    }
    verdicts[f"The slope of the root L2 error, against that of {reference}"] = {
        number: one.verdict for number, one in enumerate(contrasts, 1) if one and one.n_samples and number in known
    }
    rough = {number: one for number, one in known.items() if not studies[number - 1].config.task.control}
    verdicts["Negative controls"] = {
        number: _of_a_control(summaries[number - 1], rough)
        for number, study in enumerate(studies, 1)
        if study.config.task.control
    }
    verdicts["The share of test rows misclassified, on real data, for which there is no verdict on the theorem"] = {
        number: _test_error(summary) for number, summary in enumerate(summaries, 1) if number not in known
    }
    return {heading: _grouped(by_study) for heading, by_study in verdicts.items() if by_study}


def _test_error(summary: Summary) -> str:
    row = summary.largest_tested
    return f"{percent(row.test_errors['best'].estimate)} at n = {row.n_samples:,}" if row else "No result"


def _of_a_control(control: Summary, others: Mapping[int, Summary]) -> str:
    text = "Smoother than its label, so its exponents should not match"
    for name in ("h", "root_l2"):
        ours = control.slopes[name]
        if alike := [number for number, other in others.items() if _is_alike(ours, other.slopes[name])]:
            text += f". Its slope of {quantity(name, control)} is not told apart from that of {_named(alike).lower()}"
            text += ", so there that slope is no evidence of p"
    return text


def _is_alike(first: Slope, second: Slope) -> bool:
    """Whether they are judged against one exponent, and the interval of their difference holds 0."""
    apart = difference(first, second)
    return first.theory == second.theory and apart.low is not None and apart.low <= 0 <= (apart.high or 0)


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
