"""A study as MLflow runs, nested study > size > trial. Every write can be repeated without harm."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, Run

from pipeline.core import __version__
from pipeline.study import Study
from pipeline.tracking._store import Store
from pipeline.trial import TrialResult

Curves = Mapping[str, Mapping[int, float]]
"""Values by name and sample size."""


class Runs:
    def __init__(self, store: Store, study: Study, study_id: str, started: float) -> None:
        self._client = store.client()
        self._study = study
        self._study_id = study_id
        self._experiment = self._open_experiment(store)
        self._runs = {_role(run.data.tags): run for run in self._existing_runs()}
        # A millisecond apart and before the first trial, so that the UI lists them in order.
        start = int(started * 1000) - len(study.sample_sizes) - 1
        self._root = self._run({"level": "study"}, study.config.name, None, start)
        self._log(self._root, study.identity())
        for place, n in enumerate(study.sample_sizes, 1):
            self._size_run(n, start + place)

    def add(self, results: Iterable[TrialResult]) -> None:
        for result in results:
            self._add_trial(result)

    def close(self, curves: Curves, files: Iterable[Path], status: str) -> None:
        """Put the findings on the study's run, with n as the step, and on each size's run."""
        now = int(time.time() * 1000)
        for n in self._study.sample_sizes:
            size_run = self._size_run(n)
            logged = self._client.get_run(size_run).data.metrics
            news = {name: curve[n] for name, curve in curves.items() if n in curve and curve[n] != logged.get(name)}
            self._log(self._root, metrics=[Metric(name, value, now, n) for name, value in news.items()])
            self._log(size_run, {"n_samples": n}, [Metric(name, value, now, 0) for name, value in news.items()])
        for file in files:
            self._client.log_artifact(self._root, str(file))
        for run in self._runs.values():
            if run.data.tags["level"] != "trial":
                self._client.set_terminated(run.info.run_id, status)

    def _add_trial(self, result: TrialResult) -> None:
        end = int(result.finished_at * 1000)
        tags = {"level": "trial", "trial_key": result.key}
        if (run := self._runs.get(_role(tags))) and run.info.status != "RUNNING":
            return
        tags |= {"phase": result.phase, "status": result.status, "evaluated_on": result.evaluated_on}
        tags |= {"mlflow.note.content": result.note} if result.note else {}
        name = f"{result.phase} n={result.n_samples} {result.sizes}"
        name += "" if result.seed is None else f" seed={result.seed}"
        start = end - int(result.seconds * 1000)
        run_id = self._run(tags, name, self._size_run(result.n_samples), start)
        params = {"n_samples": result.n_samples, **result.sizes.by_symbol(), "seed": result.seed}
        self._log(run_id, params, [Metric(key, value, end, 0) for key, value in result.metrics.items()])
        # Last, so that a run that has ended is known to be whole.
        self._client.set_terminated(run_id, "FINISHED" if result.status == "complete" else "FAILED", end)

    def _open_experiment(self, store: Store) -> str:
        name = self._study.config.name
        if experiment := self._client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "deleted":  # it would keep the name and take no runs
                self._client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        location = store.artifact_root.as_uri() if store.artifact_root else None
        # Without this tag the UI opens on its pages for generative AI, which show no training runs.
        return self._client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})

    def _existing_runs(self) -> Iterable[Run]:
        token = None
        while True:
            page = self._client.search_runs([self._experiment], f"tags.study_id = '{self._study_id}'", page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _size_run(self, n_samples: int, start: int | None = None) -> str:
        return self._run({"level": "size", "size": str(n_samples)}, f"n={n_samples}", self._root, start)

    def _run(self, tags: dict[str, str], name: str, parent: str | None, start: int | None) -> str:
        """The id of the run with these tags, created if there is none."""
        if (role := _role(tags)) not in self._runs:
            tags = tags | {"study_id": self._study_id, "version": __version__}
            tags |= {"mlflow.parentRunId": parent} if parent else {"selected_on": self._study.score_name}
            self._runs[role] = self._client.create_run(self._experiment, start, tags, name)
        return self._runs[role].info.run_id

    def _log(self, run_id: str, params: Mapping[str, Any] | None = None, metrics: list[Metric] | None = None) -> None:
        given = [Param(key, str(value)) for key, value in (params or {}).items() if value is not None]
        self._client.log_batch(run_id, metrics or [], given)


def _role(tags: Mapping[str, str]) -> tuple[str | None, ...]:
    return tags.get("level"), tags.get("size"), tags.get("trial_key")
