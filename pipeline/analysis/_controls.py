"""Each negative control, judged against every (p, K) that a study beside it claims."""

from collections.abc import Sequence

from pydantic import BaseModel

from pipeline.analysis._summary import Summary
from pipeline.analysis._verdicts import Verdict, judge
from pipeline.study import Study

_JUDGED = ("h", "root_l2")


class ControlCheck(BaseModel):
    control: int
    """Its place among the studies, from 0."""
    claim: str
    """The (p, K)."""
    studies: list[int]
    """The places of those that claim it with the control's learner. For others the control says little."""
    theory: dict[str, float]
    verdict_codes: dict[str, Verdict]
    """Of the control's slopes. A match means that a match in those studies is no evidence of p."""


def control_checks(studies: Sequence[Study], summaries: Sequence[Summary]) -> list[ControlCheck]:
    claims: dict[str, list[int]] = {}
    for place, study in enumerate(studies):
        if study.config.task.exact and not study.config.task.control and not study.takes_worst_case:
            claims.setdefault(str(study.config.task.constraint), []).append(place)
    checks = []
    for control in (place for place, study in enumerate(studies) if study.config.task.control):
        slopes = summaries[control].slopes
        for claim, places in claims.items():
            theory = {name: summaries[places[0]].slopes[name].theory or 0.0 for name in _JUDGED}
            codes = {
                name: Verdict.not_identifiable if slopes[name].obstacle else judge(name, slopes[name], theory[name])
                for name in _JUDGED
            }
            alike = [place for place in places if studies[place].config.learner == studies[control].config.learner]
            checks.append(ControlCheck(control=control, claim=claim, studies=alike, theory=theory, verdict_codes=codes))
    return checks
