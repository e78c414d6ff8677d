"""What several studies found, in a few sentences. Each is referred to by its number."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pipeline.analysis._contrast import Contrast
from pipeline.analysis._summary import Summary
from pipeline.analysis._wording._answer import Statement
from pipeline.study import Study

_SUBJECTS = {"h": "h", "root_l2": "the root L2 error", "excess_risk": "the excess risk"}


def overview(studies: Sequence[Study], summaries: Sequence[Summary], contrasts: Iterable[Contrast]) -> list[Statement]:
    known = {number: one for number, one in enumerate(summaries, 1) if one.bayes_risk is not None}
    statements: list[Statement] = []
    for name, subject in _SUBJECTS.items():
        verdicts = {number: summary.slopes[name].verdict for number, summary in known.items()}
        statements += _grouped(f"The slope of {subject} against the theorem's", verdicts)
    if 1 in known:
        verdicts = {number: one.verdict for number, one in enumerate(contrasts, 2) if number in known}
        statements += _grouped("The root L2 error against that of study 1", verdicts)
    if controls := [number for number, study in enumerate(studies, 1) if study.config.task.control]:
        statements.append(Statement(f"The exponents should not match in {_named(controls)}: a negative control."))
    if real := [number for number in range(1, len(studies) + 1) if number not in known]:
        statements.append(Statement(f"There is no verdict for {_named(real)}: p and K of real data are unknown."))
    return statements


def _grouped(subject: str, verdicts: dict[int, str]) -> Iterator[Statement]:
    groups = defaultdict(list)
    for number, verdict in verdicts.items():
        groups[verdict].append(number)
    if groups:
        yield Statement(
            f"{subject}.", " ".join(f"{verdict} ({_named(numbers)})." for verdict, numbers in groups.items())
        )


def _named(numbers: Sequence[int]) -> str:
    *others, last = map(str, numbers)
    return f"studies {', '.join(others)} and {last}" if others else f"study {last}"
