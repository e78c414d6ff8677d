"""A study as MLflow runs, nested study > size > trial. Every write can be repeated without harm."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, Run, RunTag

from pipeline.core import __version__
from pipeline.study import Study
from pipeline.tracking import _labels
from pipeline.tracking._links import study_filter
from pipeline.tracking._store import MANY_RUNS, Store
from pipeline.tracking._views import view_tags
from pipeline.tracking._winner import log_winner
from pipeline.trial import Curve, TrialResult, TrialSpec

Curves = Mapping[str, Mapping[int, float]]
"""Values by name and sample size."""

_Role = tuple[str | None, ...]
_LEVELS = ("study", "size", "trial")
_PARENT = "mlflow.parentRunId"
_STATUSES = {"complete": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}


class Runs:
    def __init__(self, store: Store, study: Study, study_id: str, results: Sequence[TrialResult], began: float) -> None:
        """`results` are all of the study's so far. They are not yet added."""
        self._store = store
        self._client = store.client()
        self._study = study
        self._study_id = study_id
        self._task_parameters = _labels.task_parameters(study)
        self.experiment_id = self._open_experiment()
        self._save_views(int(began * 1000))
        self.reconcile(results)
        # A millisecond apart and before the first trial, so that the UI lists them in order.
        started = min((result.finished_at - result.seconds for result in results), default=began)
        start = int(started * 1000) - len(study.sample_sizes) - 1
        self._root = self._run({"level": "study"}, study.config.name, None, start)
        self._client.update_run(self._root, "RUNNING")
        description = _labels.study_description(study, self.experiment_id, study_id, self._root)
        self._describe(self._root, study.identity() | self._task_parameters, {_labels.DESCRIPTION: description})
        for place, n in enumerate(study.sample_sizes, 1):
            self._describe(self._size_run(n, start + place), _labels.size_parameters(study, n), {})

    def reconcile(self, results: Sequence[TrialResult]) -> None:
        """Read what the store has. Of each role one run stays, but no orphan, and of trials only a result's own."""
        ends = {result.key: _end(result) for result in results}
        self._runs: dict[_Role, Run] = {}
        self._points_logged: dict[str, int] = {}  # of each trial that is being followed
        kept: set[str | None] = {None}
        for run in sorted(self._existing_runs(), key=_precedence):
            tags = run.data.tags
            # A trial's run gets its end time last, and one that was redone has another.
            is_sound = tags["level"] != "trial" or run.info.end_time == ends.get(tags["trial_key"], -1)
            if is_sound and tags.get(_PARENT) in kept and _role(tags) not in self._runs:
                self._runs[_role(tags)] = run
                kept.add(run.info.run_id)
            else:
                self._discard(run)

    def add(self, result: TrialResult, log: str = "") -> None:
        """In three calls, the fewest that MLflow allows. Tags are cheapest when they go with the first."""
        was_followed = result.key in self._points_logged
        if _role(_trial_tags(result.key)) in self._runs and not was_followed:
            return
        end, tags = _end(result), _labels.result_tags(self._study, result, log)
        run_id = self._trial_run(result.spec, end - int(result.seconds * 1000), tags | {"version": result.version})
        metrics = _metrics(result.metrics, end) + self._new_points(result.key, result.curve, end)
        if was_followed:
            self._log(run_id, metrics=metrics, tags=tags)
        else:
            self._log(run_id, self._parameters(result.spec), metrics)
        # Last, so that a run that has ended is known to be whole.
        self._client.set_terminated(run_id, _STATUSES[result.status], end)
        del self._points_logged[result.key]

    def follow(self, spec: TrialSpec, curve: Curve, now: float) -> None:
        is_new = spec.key not in self._points_logged
        if is_new and _role(_trial_tags(spec.key)) in self._runs:  # a point that arrived after the result
            return
        run_id = self._trial_run(spec, int(now * 1000), {"status": "running"})
        self._log(run_id, self._parameters(spec) if is_new else {}, self._new_points(spec.key, curve, int(now * 1000)))

    def close(
        self, curves: Curves, paths: Iterable[Path], status: str, findings: _labels.Findings | None, winner: Path | None
    ) -> str | None:
        """Put the curves on the study's run, with n as the step, and on each size's run. Gives the winner's URI."""
        for key in self._points_logged:
            self._discard(self._runs.pop(_role(_trial_tags(key))))
        now, size_tags = int(time.time() * 1000), _labels.size_tags(findings) if findings else {}
        for n in self._study.sample_sizes:
            size_run = self._size_run(n)
            news = self._news(size_run, {name: curve[n] for name, curve in curves.items() if n in curve})
            self._log(self._root, metrics=_metrics(news, now, step=n))
            self._log(size_run, metrics=_metrics(news, now), tags=size_tags.get(n))
        if findings:
            news = self._news(self._root, _labels.study_metrics(findings))
            self._log(self._root, metrics=_metrics(news, now), tags=_labels.study_tags(findings))
        for path in paths:
            if path.is_dir():
                self._client.log_artifacts(self._root, str(path), path.name)
            elif path.exists():
                self._client.log_artifact(self._root, str(path))
        model_id = winner and log_winner(self._client, self.experiment_id, self._root, winner)
        for run in self._runs.values():
            if run.data.tags["level"] != "trial":
                self._client.set_terminated(run.info.run_id, status)
        return f"models:/{model_id}" if model_id else None

    def _trial_run(self, spec: TrialSpec, start: int, tags: dict[str, str]) -> str:
        tags = _trial_tags(spec.key) | {"phase": spec.phase} | tags
        run_id = self._run(tags, _labels.trial_name(spec), self._size_run(self._study.size_of(spec)), start)
        self._points_logged.setdefault(spec.key, 0)
        return run_id

    def _parameters(self, spec: TrialSpec) -> dict[str, Any]:
        return _labels.trial_parameters(self._study, spec) | self._task_parameters

    def _describe(self, run_id: str, parameters: Mapping[str, Any], tags: Mapping[str, str]) -> None:
        """Only adds. MLflow refuses to change a parameter that an older release worded differently; users edit tags."""
        logged = self._client.get_run(run_id).data
        self._log(run_id, _without(parameters, logged.params), tags=_without(tags, logged.tags))

    def _save_views(self, now: int) -> None:
        saved = self._client.get_experiment(self.experiment_id).tags
        for key, view in _without(view_tags(self._study, self._study_id, now), saved).items():
            self._client.set_experiment_tag(self.experiment_id, key, view)

    def _news(self, run_id: str, figures: Mapping[str, float | None]) -> dict[str, float]:
        """What differs from the run's metrics. One cannot be deleted, so NaN withdraws it."""
        metrics = self._client.get_run(run_id).data.metrics
        logged = {name: value for name, value in metrics.items() if not math.isnan(value)}
        changed = {name: value for name, value in figures.items() if value != logged.get(name)}
        return {name: math.nan if value is None else value for name, value in changed.items()}

    def _new_points(self, key: str, curve: Curve, now: int) -> list[Metric]:
        """A trial that lost its worker starts its curve again, and adds nothing until it is past the old end."""
        new = curve[self._points_logged[key] :]
        self._points_logged[key] += len(new)
        names = {"train_mse": "curve/train_mse", "score": f"curve/{self._study.score_name}"}
        return [Metric(name, getattr(point, field), now, point.step) for point in new for field, name in names.items()]

    def _discard(self, run: Run) -> None:
        """As of a trial that was cut short: the journal has no such trial, and it may never be chosen again."""
        self._client.set_terminated(run.info.run_id, "KILLED")
        self._client.delete_run(run.info.run_id)

    def _open_experiment(self) -> str:
        name = self._study.config.name
        if experiment := self._client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "deleted":  # it would keep the name and take no runs
                self._client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        location = root.as_uri() if (root := self._store.artifact_root) else None
        # Without this tag the UI opens on its pages for generative AI, which show no training runs.
        return self._client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})

    def _existing_runs(self) -> Iterable[Run]:
        token = None
        while True:
            page = self._client.search_runs([self.experiment_id], study_filter(self._study_id), page_token=token)
            yield from (run for run in page if run.data.tags.get("level") in _LEVELS)
            if not (token := page.token):
                return

    def _size_run(self, n_samples: int, start: int | None = None) -> str:
        return self._run({"level": "size", "size": str(n_samples)}, f"n={n_samples}", self._root, start)

    def _run(self, tags: dict[str, str], name: str, parent: str | None, start: int | None) -> str:
        """The id of the run with these tags, created if there is none."""
        if (role := _role(tags)) not in self._runs:
            tags = {"study_id": self._study_id, "version": __version__, "selected_on": self._study.score_name} | tags
            tags |= {_PARENT: parent} if parent else {}
            self._runs[role] = self._client.create_run(self.experiment_id, start, tags, name)
            if len(self._runs) % MANY_RUNS == 0:
                self._store.gather_statistics()
        return self._runs[role].info.run_id

    def _log(
        self,
        run_id: str,
        parameters: Mapping[str, Any] | None = None,
        metrics: list[Metric] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        given = [Param(key, str(value)) for key, value in (parameters or {}).items() if value is not None]
        self._client.log_batch(run_id, metrics or [], given, [RunTag(*tag) for tag in (tags or {}).items()])


def _metrics(values: Mapping[str, float], when: int, step: int = 0) -> list[Metric]:
    return [Metric(name, value, when, step) for name, value in values.items()]


def _without(wanted: Mapping[str, Any], present: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in wanted.items() if key not in present}


def _trial_tags(key: str) -> dict[str, str]:
    return {"level": "trial", "trial_key": key}


def _end(result: TrialResult) -> int:
    return int(result.finished_at * 1000)


def _precedence(run: Run) -> tuple[int, int]:
    """Parents before their children. Of a run that was made twice, the copy that got the parameters."""
    return _LEVELS.index(run.data.tags["level"]), -len(run.data.params)


def _role(tags: Mapping[str, str]) -> _Role:
    return tags.get("level"), tags.get("size"), tags.get("trial_key")
