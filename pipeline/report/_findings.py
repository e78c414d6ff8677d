"""What a report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from statistics import fmean
from typing import NamedTuple

from pipeline.analysis import (
    Contrast,
    ControlCheck,
    Interval,
    Ranked,
    Summary,
    Threshold,
    contrast,
    control_checks,
    ranking,
    thresholds,
)
from pipeline.model import Model
from pipeline.study import Study
from pipeline.trial import TrialResult

Importances = Mapping[int, Mapping[str, float]] | str
"""Each dimension's share by n, or a sentence that says why there are none."""


class Tested(NamedTuple):
    """A best setting on real data, as means over its seeds."""

    n_samples: int
    seeds: int
    error: Interval
    nnz: float  # of all its encoders
    seconds: float


@dataclass(frozen=True)
class Findings:
    study: Study
    summary: Summary
    results: Sequence[TrialResult]
    importances: Importances = ""
    model: Model | None = None  # the winner of real data

    @property
    def is_known(self) -> bool:
        """Whether the posterior is."""
        return self.summary.bayes_risk is not None

    @property
    def n_inputs(self) -> int:
        return self.study.facts.seq_len * self.study.facts.d_token

    @cached_property
    def searched(self) -> dict[int, list[TrialResult]]:
        """By n, in the order in which they finished."""
        return {n: self.study.searched(self.results, n) for n in self.study.sample_sizes}

    @cached_property
    def ranking(self) -> list[Ranked]:
        return ranking(self.study, self.results)

    @cached_property
    def tested(self) -> Tested | None:
        if not (row := self.summary.largest_tested) or not row.best:
            return None
        trials = [result for result in self.results if result.key in row.best.trials]
        nnz, seconds = row.nnz_total.get("best", row.best.nnz or 0), fmean(one.seconds for one in trials)
        return Tested(row.n_samples, len(trials), row.test_errors["best"], nnz, seconds)


@dataclass(frozen=True)
class Lineup:
    """Several studies."""

    members: Sequence[Findings]

    @cached_property
    def family(self) -> str:
        """The words with which all names begin, as those of one config's studies do."""
        names = [member.summary.name.split(" ")[:-1] for member in self.members]
        shared = takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))
        return " ".join(words[0] for words in shared)

    @cached_property
    def labelled(self) -> dict[str, Findings]:
        """Numbered, since names may be equal, or cut short in a figure."""
        names = (member.summary.name.removeprefix(self.family).strip() for member in self.members)
        labels = (f"{number}. {name}" for number, name in enumerate(names, 1))
        return dict(zip(labels, self.members, strict=True))

    @cached_property
    def known(self) -> dict[str, Findings]:
        return {label: member for label, member in self.labelled.items() if member.is_known}

    @cached_property
    def tested(self) -> dict[str, Tested]:
        return {label: member.tested for label, member in self.labelled.items() if member.tested}

    @property
    def has_curves(self) -> bool:
        """Studies of real data at one size each have nothing to show against n."""
        return bool(self.known) or len({n for one in self.members for n in one.study.sample_sizes}) > 1

    @cached_property
    def by_task(self) -> list[dict[str, Findings]]:
        """The studies with a known posterior, if they are of several tasks with several studies each."""
        groups: dict[str, dict[str, Findings]] = {}
        for label, member in self.known.items():
            groups.setdefault(member.summary.task, {})[label] = member
        return list(groups.values()) if len(groups) > 1 and min(map(len, groups.values())) > 1 else []

    @property
    def summaries(self) -> dict[str, Summary]:
        return {label: member.summary for label, member in self.labelled.items()}

    @cached_property
    def against(self) -> dict[str, str]:
        """Each study's reference, which is the first study, or with `by_task` the first of its task."""
        groups = self.by_task or [self.labelled]
        return {label: first for first, *others in groups for label in others}

    @property
    def reference(self) -> str:
        return "its task's first study" if self.by_task else "study 1"

    @cached_property
    def contrasts(self) -> dict[str, Contrast]:
        return {label: contrast(self.summaries[label], self.summaries[other]) for label, other in self.against.items()}

    @cached_property
    def control_checks(self) -> list[ControlCheck]:
        return control_checks([member.study for member in self.members], list(self.summaries.values()))

    @cached_property
    def thresholds(self) -> list[Threshold]:
        return thresholds([(member.study, member.results) for member in self.members])
