"""What the pages of the experiment, the study, each n and the winner say, and where they lead."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pipeline.core import SYMBOLS
from pipeline.study import Study
from pipeline.tracking._labels import RISK, Curves, Findings
from pipeline.tracking._links import Links
from pipeline.tracking._markdown import menu, paragraphs, table, verbatim
from pipeline.tracking._views import curve_names, tested_settings
from pipeline.tracking._writing import RUNNING
from pipeline.trial import TrialResult

_MOST_SIZES = 12  # whose links fit into a run's description
_SETTINGS = {"best": "best", "theorem": "theorem's", "open": "open sizes"}
_ADJECTIVES = {RUNNING: "running", "KILLED": "stopped", "FAILED": "failed"}
_TO_RESTORE = (
    "After Back or a reload, MLflow shows a table without its columns. To get them back, follow its link again, or "
    'pick it in the menu of views at the top right. "Override saved view" makes this browser keep them.'
)


@dataclass
class Descriptions:
    """The fields after `root`, which is the id of the study's run, are set as the study goes on."""

    study: Study
    links: Links
    root: str
    status: str = RUNNING
    findings: Findings | None = None
    curves: Curves = field(default_factory=dict)
    has_report: bool = False
    model_id: str | None = None

    @property
    def n_tested(self) -> int | None:
        """The largest n whose best setting has test scores, once the study has ended."""
        return max((n for n, row in self._rows.items() if row["best"] and row["best"]["trials"]), default=None)

    def of_experiment(self) -> str:
        """Its first line stands above every table. The list of experiments shows it raw, so the addresses come last."""
        n, links = self.n_tested, self.links
        pages = {"Search": links.table()}
        if n:
            pages = {tested_settings(self.study).capitalize(): links.table(f"test-{n}")}
            pages["Search"] = links.table(f"search-{n}")
        pages |= self._baselines() | self._report()
        labels = " | ".join(f"[{label}]" for label in pages)
        pages["study"] = links.run(self.root)
        return paragraphs(
            f"A {_ADJECTIVES.get(self.status, 'hardmax')} [study]: {labels} · No columns? Reopen a link.",
            self._subject(),
            self._state(),
            f"These links are of the study that ran last under this name, {self.links.study_id[:8]}. {_TO_RESTORE}",
            'To have experiments open on their runs, switch from "GenAI" to "Model training" at the top left.',
            "\n".join(f"[{label}]: {link}" for label, link in pages.items()),
        )

    def of_study(self) -> str:
        """The UI folds it after three lines."""
        links, sizes, curves = self.links, self.study.sample_sizes[::-1][:_MOST_SIZES], self._curves()
        pages = self._report() | ({"The winner": links.model(self.model_id)} if self.model_id else {})
        pages |= {"Curves over n": next(iter(curves.values()))} if curves else {}
        pages |= self._baselines() | {"Parallel coordinates": links.charts("compare")}
        pages |= {"Trials": links.table("trials"), "Trials by n": links.nested()}
        rankings = "\n".join(f"- n = {n:,}: {self._rankings(n)}" for n in sizes)
        charts = f"Curves, with n as the step: {menu(curves)}" if curves else ""
        return paragraphs(self._state(), menu(pages), charts, rankings, _TO_RESTORE, self._subject())

    def of_size(self, n_samples: int) -> str:
        pages = f"{self._rankings(n_samples)} | [The study]({self.links.run(self.root)})"
        if not (row := self._rows.get(n_samples)):
            return pages
        symbols = SYMBOLS if self.study.config.learner.has_sizes else ()
        rows = [
            [label, *(f"{row[name][symbol]:,}" for symbol in symbols), *_means(row[name])]
            for name, label in _SETTINGS.items()
            if row[name] and row[name]["trials"]
        ]
        rows += [[f"baseline {name}", *[""] * len(symbols), *_means(one)] for name, one in row["baselines"].items()]
        if not rows:
            return pages
        header = ["setting", *symbols, "nnz", "misclassification risk (test)"]
        caps = (
            "Here `h` and `L_n` are the limits that a setting was given, as are the metrics `best_h_cap` and "
            "`best_L_n_cap`. The metrics `best_h` and `best_L_n` are the points of the report's curves."
        )
        return paragraphs(pages, table(header, rows), "These are means over the seeds. " + caps * bool(symbols))

    def of_winner(self, trial: TrialResult, run_id: str) -> str:
        """`run_id` is that of the run that holds the trial."""
        fit = "all rows but the test rows" if trial.phase == "final" else f"the data of seed {trial.seed}"
        sizes = ", ".join(f"`{symbol}` = {size:,}" for symbol, size in trial.recorded_sizes.by_symbol().items())
        pages = {"Its trial": self.links.run(run_id), "The study": self.links.run(self.root)} | self._report()
        return paragraphs(
            f"The winner of the study {verbatim(self.study.config.name)}: its best setting, fitted on {fit} "
            f"(n = {trial.n_samples:,}). It has {sizes}, and {trial.nnz_total or trial.nnz or 0:,} nonzero weights. "
            f"Its misclassification risk on test data is {trial.misclassification_risk:.2%}.",
            verbatim(self.study.facts.description),
            menu(pages),
        )

    @property
    def _rows(self) -> dict[int, Mapping[str, Any]]:
        return {row["n_samples"]: row for row in self.findings["sizes"]} if self.findings else {}

    def _subject(self) -> str:
        learner = self.study.config.learner
        what = "the sizes of sparse hard-attention Transformer encoders" if learner.has_sizes else "its settings"
        return (
            f"{verbatim(self.study.facts.description)}. hardmax fits the {learner.kind} learner, and searches {what}."
        )

    def _state(self) -> str:
        if self.status == RUNNING:
            return "**The study is running**, unless its process was killed. The report and the curves come at its end."
        if not self.findings and self.status == "KILLED":
            return "**The study was stopped** before its end. The same command resumes it."
        if not self.findings and self.status == "FAILED":
            return "**The study failed** before its end. `logs/study.log` in its folder has the cause."
        state = "**The study has finished.**"
        if self.status == "FAILED":
            state = "**The study failed:** some n has no winner. The description of a failed trial has the cause."
        lack = " Its report is in its folder, and not here so far. If it stays away, the same command uploads it."
        return state + lack * (not self.has_report)

    def _rankings(self, n_samples: int) -> str:
        return menu(
            {
                f"{tested_settings(self.study)} (test)": self.links.table(f"test-{n_samples}"),
                "the search (validation)": self.links.table(f"search-{n_samples}"),
            }
        )

    def _curves(self) -> dict[str, str]:
        """A size that has no effect at any n has no curve."""
        charts = {}
        for name in curve_names(self.study)[:4]:
            if self.curves.get(best := f"best_{name}"):
                prescribed = [f"theorem_{name}"] if self.curves.get(f"theorem_{name}") else []
                charts[f"`{name}`"] = self.links.curves(self.root, [best, *prescribed])
        return charts | {"all on one page": self.links.charts("curves")} if charts else {}

    def _report(self) -> dict[str, str]:
        return {"Report": self.links.artifact(self.root, "report.html")} if self.has_report else {}

    def _baselines(self) -> dict[str, str]:
        return {"Baselines": self.links.table("baselines")} if self.study.config.baselines else {}


def _means(outcome: Mapping[str, Any]) -> list[str]:
    return [
        "-" if outcome[name] is None else format(outcome[name], form) for name, form in (("nnz", ",.0f"), (RISK, ".2%"))
    ]
