"""A study as MLflow runs, nested study > size > trial or setting. Every write can be repeated without harm."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from mlflow.entities import Experiment
from mlflow.utils.validation import MAX_TAG_VAL_LENGTH

from pipeline.core import __version__
from pipeline.study import Study
from pipeline.tracking import _labels, _sqlite
from pipeline.tracking._descriptions import Descriptions
from pipeline.tracking._grouping import GROUPINGS
from pipeline.tracking._links import Links, study_filter
from pipeline.tracking._markdown import DESCRIPTION, revised
from pipeline.tracking._store import MANY_RUNS, Store
from pipeline.tracking._trial_runs import Logged, TrialRuns
from pipeline.tracking._views import unlisted, view_tags
from pipeline.tracking._writing import RUNNING, as_figures, log, write
from pipeline.trial import TrialResult

_LEVELS = ("study", "size", *GROUPINGS)
_PARENT = "mlflow.parentRunId"
_IN_A_TRANSACTION = 100  # runs


class Runs:
    def __init__(
        self,
        store: Store,
        study: Study,
        study_id: str,
        results: Collection[TrialResult],
        read_log: Callable[[str], str],
        on_read: Callable[[int], None],
    ) -> None:
        """Compares the store with all of the study's results so far. `on_read` hears how many runs each page has."""
        self.client = store.client()
        self._store = store
        self._study = study
        self._study_id = study_id
        self._in_bulk = store.file if store.file and _sqlite.has_known_tables(store.file) else None
        self._experiment = self._open_experiment()
        self.experiment_id: str = self._experiment.experiment_id
        self.trials = TrialRuns(study, GROUPINGS[study.config.tracking.runs](study, read_log))
        for result in results:
            self.trials.add(result)
        self._parents: dict[str | None, str] = {}  # the ids of the sizes' runs, and under None that of the study's
        self._ended: set[str] = set()  # obsolete runs that need no end before they are deleted
        self._n_created = 0
        self._reconcile(list(self._existing_runs(on_read)))
        # A millisecond apart and before the first trial, so that the UI lists them in order.
        started = min((result.finished_at - result.seconds for result in results), default=time.time())
        start = int(started * 1000) - len(study.sample_sizes) - 1
        self.root = self._open_root(start)
        for place, n in enumerate(study.sample_sizes, 1):
            self._add_parameters(self._size_run(n, start + place), _labels.size_parameters(study, n))
        self.descriptions = Descriptions(study, Links(self.experiment_id, study_id), self.root)
        self.describe()
        self._describe_sizes()

    @property
    def has_strays(self) -> bool:
        """Whether a run that is to be deleted may still show as running."""
        return bool(self.trials.obsolete) and self.trials.obsolete[-1] not in self._ended

    def write_some(self) -> int:
        """One transaction's worth, or one run through the client. Gives how many runs; 0 if nothing is due."""
        if self.trials.obsolete:
            self._discard(self.trials.obsolete.pop())
            return 1
        entries = self.trials.due(
            _IN_A_TRANSACTION if self._in_bulk else 1, lambda n: self._common_tags(self._size_run(n))
        )
        if self._in_bulk and entries:
            ids = _sqlite.write_all(self._in_bulk, self._experiment, list(entries.values()))
        else:
            ids = [write(self.client, self.experiment_id, entry) for entry in entries.values()]
        for key, run_id in zip(entries, ids, strict=True):
            self.trials.written(key, run_id)
        self._n_created += sum(not entry.run_id for entry in entries.values())
        if self._n_created >= MANY_RUNS:
            self._store.gather_statistics()
            self._n_created = 0
        return len(entries)

    def end(self, status: str, curves: _labels.Curves, findings: _labels.Findings | None) -> None:
        """Put the findings on the study's run and on each size's. Then end those runs."""
        now = int(time.time() * 1000)
        self.descriptions.status, self.descriptions.findings, self.descriptions.curves = status, findings, curves
        if curves:
            self._log_curves(curves, now)
        if findings:
            news = _news(self._metrics(self.root), _labels.study_metrics(findings))
            log(self.client, self.root, figures=as_figures(news, now), tags=_labels.study_tags(findings))
            for n, tags in _labels.size_tags(findings).items():
                log(self.client, self._size_run(n), tags=tags)
            self._describe_sizes()
        for run_id in self._parents.values():
            self.client.set_terminated(run_id, status)
        self.describe()

    def describe(self) -> None:
        """Bring the saved views and the descriptions of the study and its experiment in line with `descriptions`."""
        words, present = self.descriptions, self.client.get_experiment(self.experiment_id).tags
        self._describe_run(self.root, words.of_study())
        tags = unlisted(present) | view_tags(self._study, self._study_id, words.n_tested, self._started)
        tags[DESCRIPTION] = revised(present.get(DESCRIPTION, ""), words.of_experiment())
        for key, text in tags.items():
            if text != present.get(key):
                self.client.set_experiment_tag(self.experiment_id, key, text)

    def _describe_sizes(self) -> None:
        for n in self._study.sample_sizes:
            self._describe_run(self._size_run(n), self.descriptions.of_size(n))

    def _describe_run(self, run_id: str, text: str) -> None:
        present = self.client.get_run(run_id).data.tags.get(DESCRIPTION, "")
        # MLflow would cut a longer one, and with it the user's notes.
        if (description := revised(present, text)) != present and len(description) <= MAX_TAG_VAL_LENGTH:
            self.client.set_tag(run_id, DESCRIPTION, description)

    def _log_curves(self, curves: _labels.Curves, now: int) -> None:
        """On the study's run n is the step. A chart draws every point ever logged, and only SQLite lets one go."""
        if self._in_bulk:
            _sqlite.delete_metrics(self._in_bulk, self.root, _labels.CURVES)
        for n in self._study.sample_sizes:
            points = {name: curve[n] for name, curve in curves.items() if n in curve}
            logged = self._metrics(size_run := self._size_run(n))
            news = _news(logged, {name: None for name in logged if name.startswith(_labels.CURVES)} | points)
            log(self.client, self.root, figures=as_figures(points if self._in_bulk else news, now, step=n))
            log(self.client, size_run, figures=as_figures(news, now))

    def _reconcile(self, runs: list[Logged]) -> None:
        """For each place one run stays, but no orphan, and no run that differs from the results."""
        for run in sorted(runs, key=_precedence):
            tags, run_id = run.tags, run.run_id
            if tags.get(_PARENT) not in (None, *self._parents.values()):
                stays = False
            elif tags["level"] in GROUPINGS:
                stays = self.trials.adopt(run)
            else:
                stays = self._parents.setdefault(tags.get("size"), run_id) == run_id
            if not stays:
                self.trials.obsolete.append(run_id)
                if run.status != RUNNING:
                    self._ended.add(run_id)
        self.trials.obsolete.sort(key=lambda run_id: run_id not in self._ended)  # the last goes first

    def _open_root(self, start: int) -> str:
        study, runs = self._study, self._study.config.tracking.runs
        root = self._parent_run({"level": "study"}, study.config.name, None, start)
        self.client.update_run(root, RUNNING)
        logged = self.client.get_run(root)
        self._started: int = logged.info.start_time
        self.artifact_uri: str = logged.info.artifact_uri
        if logged.data.tags.get("runs", "trial") != runs:
            self.client.set_tag(root, "runs", runs)
        self._add_parameters(root, study.identity() | _labels.task_parameters(study))
        return root

    def _add_parameters(self, run_id: str, parameters: Mapping[str, Any]) -> None:
        """Only adds. MLflow refuses to change a parameter that an older release worded differently."""
        logged = self.client.get_run(run_id).data.params
        log(self.client, run_id, {key: value for key, value in parameters.items() if key not in logged})

    def _metrics(self, run_id: str) -> dict[str, float]:
        """Those that have not been withdrawn."""
        metrics = self.client.get_run(run_id).data.metrics
        return {name: value for name, value in metrics.items() if not math.isnan(value)}

    def _discard(self, run_id: str) -> None:
        if run_id not in self._ended:
            self.client.set_terminated(run_id, "KILLED")
        self.client.delete_run(run_id)

    def _open_experiment(self) -> Experiment:
        name = self._study.config.name
        if experiment := self.client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "deleted":  # it would keep the name and take no runs
                self.client.restore_experiment(experiment.experiment_id)
            return experiment
        location = root.as_uri() if (root := self._store.artifact_root) else None
        # Older UIs choose their first page by this tag. That of MLflow 3.18 goes by a switch that the browser keeps.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        tags[DESCRIPTION] = revised("", "A hardmax study.")  # two studies could not both add the tag at once
        return self.client.get_experiment(self.client.create_experiment(name, location, tags))

    def _existing_runs(self, on_read: Callable[[int], None]) -> Iterator[Logged]:
        token = None
        while True:
            page = self.client.search_runs([self.experiment_id], study_filter(self._study_id), page_token=token)
            on_read(len(page))
            for info, data in ((run.info, run.data) for run in page if run.data.tags.get("level") in _LEVELS):
                yield Logged(info.run_id, info.status, info.end_time, data.tags, len(data.params), "h" in data.params)
            if not (token := page.token):
                return

    def _size_run(self, n_samples: int, start: int | None = None) -> str:
        return self._parent_run({"level": "size", "size": str(n_samples)}, f"n={n_samples}", self.root, start)

    def _parent_run(self, tags: dict[str, str], name: str, parent: str | None, start: int | None) -> str:
        """The id of the run with these tags, created if there is none."""
        if (size := tags.get("size")) not in self._parents:
            run = self.client.create_run(self.experiment_id, start, self._common_tags(parent) | tags, name)
            self._parents[size] = run.info.run_id
        return self._parents[size]

    def _common_tags(self, parent: str | None) -> dict[str, str]:
        tags = {"study_id": self._study_id, "version": __version__, "selected_on": self._study.objective.measure}
        return tags | ({_PARENT: parent} if parent else {})


def _news(logged: Mapping[str, float], figures: Mapping[str, float | None]) -> dict[str, float]:
    """What differs from a run's metrics. One cannot be deleted, so NaN withdraws it."""
    changed = {name: value for name, value in figures.items() if value != logged.get(name)}
    return {name: math.nan if value is None else value for name, value in changed.items()}


def _precedence(run: Logged) -> tuple[int, int]:
    """Parents before their children. Of a run that was made twice, the copy that got the parameters."""
    return _LEVELS.index(run.tags["level"]), -run.n_parameters
