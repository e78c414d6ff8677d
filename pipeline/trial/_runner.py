"""Running one trial: its fits, their scores, and what to record if it fails."""

import math
import os
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import chain
from socket import gethostname
from statistics import fmean
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from pipeline.baselines import BY_LABELS, ON_CELLS, fit_baseline, fit_by_labels, fit_on_cells, most_test_samples
from pipeline.core import OPEN_SIZES, Dataset, Mode, Sizes, WorkerError, derive_seed, one_line, output_to, redact
from pipeline.data import Source, TableSource
from pipeline.learners import Learner, likeliest, probabilities
from pipeline.model import Model, ModelMonitor, Preprocessor, fit_model
from pipeline.tasks import BumpsTask, KnownSource, Task, bump_ladder
from pipeline.trial._diagnostics import Calibration, auc, balanced_accuracy, confusion
from pipeline.trial._hardware import LostDevice, device_works
from pipeline.trial._pruning import Curve, Pruner
from pipeline.trial._records import BLOCKS, Finished, TrialResult, TrialSpec
from pipeline.trial._risks import Estimates, in_blocks, means_of, risks, row_losses, squared_error

INSTALL_ADVICE = "install hardmax's dependencies, and those of your own files, on every node"

_LONGEST_NOTE = 500
_LONGEST_OUTPUT = 2**16  # bytes, from its end
_CURVE_SAMPLES = 2000  # all of the validation data at every point would cost about as much as the training


class _Split(NamedTuple):
    """The data of one fit."""

    replicate: int
    source: Source
    training: Dataset
    validation: Dataset | None  # the final fit leaves no rows for it
    seed: int  # of the learner


class _Scored(NamedTuple):
    replicate: int
    model: Model
    losses: dict[str, float]
    n_scored: int
    row_losses: dict[str, np.ndarray]  # by measure, for real data
    diagnostics: dict[str, Any]  # likewise, on the test rows


@dataclass(frozen=True)
class TrialRunner:
    """Runs any trial of one study, as an objective does in Optuna. Each worker has a copy."""

    task: Task
    source: Source
    learner: Learner
    mode: Mode
    seed: int
    repeats: int
    folds: int
    validation_rows: int | None = None  # of real data: the most on which a small fit is validated
    device: str = "cpu"
    node: str = ""
    threads: int = 1  # that its process has been given

    def warm_up(self) -> None:
        """Load kernels and held-out data, so that no trial's time includes that, and no trial is blamed for them."""
        try:
            self.learner.warm_up(self.device)
            if isinstance(self.source, TableSource):
                import_module("sklearn.metrics")
        except Exception as error:
            raise _worker_error(error) from error
        with suppress(Exception):  # a task's own faults are left to its trials
            next(self._splits(TrialSpec("search", 1, OPEN_SIZES)))

    def run(self, spec: TrialSpec, on_curve: Callable[[Curve], None] = lambda curve: None) -> Finished:
        """A trial that raises has failed, unless the fault is this machine's. `on_curve` sees the curve as it grows."""
        if spec.skip_note:
            return Finished(TrialResult.skipped(spec, self.device))
        start, pruner, model, trace = time.perf_counter(), Pruner(spec.cutoffs, on_curve), None, ""
        with TemporaryFile("a+", 1, "utf-8", errors="backslashreplace") as output:
            try:
                with output_to(output):
                    fields, model = self._run(spec, pruner)
            except Exception as error:
                self._raise_if_not_the_trials_fault(error)
                fields = {"status": "failed", "note": redact(one_line(error, _LONGEST_NOTE))}
                trace = traceback.format_exc()
            printed = _tail(output)
        fields |= {"seconds": time.perf_counter() - start, "device": self.device}
        fields |= {"node": self.node, "threads": self.threads}
        return Finished(TrialResult.of(spec, curve=pruner.curve, **fields), model, redact(printed + trace))

    def _raise_if_not_the_trials_fault(self, error: Exception) -> None:
        if _lacks_a_module(error):
            raise _worker_error(error) from error
        if not device_works(self.device):
            raise LostDevice(one_line(error, _LONGEST_NOTE)) from error

    def _run(self, spec: TrialSpec, pruner: Pruner) -> tuple[dict[str, Any], bytes | None]:
        """A search trial's first fit has the curve, and decides whether it goes on to the others."""
        if isinstance(self.task, BumpsTask) and not (self.task.n_bumps or spec.n_bumps):
            return self._worst_member(self.task, spec, pruner), None
        fits: list[_Scored] = []
        for split in self._splits(spec):
            monitor = None
            if split.validation and not fits:
                monitor = partial(pruner.admits, _head(split.validation, _CURVE_SAMPLES))
            fits.append(_score(self._fit(spec, split, monitor), spec, split))
            if pruner.stopped:
                break
        fields = _figures(fits, spec, has_blocks=spec.is_fresh or self.folds > 0)
        if pruner.stopped:
            fields |= {"status": "stopped", "note": f"at step {pruner.curve[-1].step} of {pruner.curve[-1].n_steps}"}
        is_kept = spec.is_fresh and not spec.baseline and fits[0].model.encoders
        return fields, fits[0].model.serialize() if is_kept else None

    def _worst_member(self, family: BumpsTask, spec: TrialSpec, pruner: Pruner) -> dict[str, Any]:
        """No excess risk is above the bumps' height, so members that are lower than the worst so far are left out.

        The learning curve is the first member's.
        """
        members: list[dict[str, Any]] = []
        for n_bumps in bump_ladder(per_doubling=2):
            if any(one["excess_risk"] >= family.height(n_bumps) for one in members):
                break
            own = Pruner((), lambda curve: None) if members else pruner
            members.append(self._run(replace(spec, n_bumps=n_bumps), own)[0] | {"M": n_bumps})
        return max(members, key=lambda one: one["excess_risk"])

    def _task(self, spec: TrialSpec) -> Task:
        return self.task.member(spec.n_bumps) if isinstance(self.task, BumpsTask) and spec.n_bumps else self.task

    def _source(self, spec: TrialSpec, replicate: int) -> Source:
        """A worst member is chosen for the luck of its signs too, so it is tested on other signs."""
        if spec.n_bumps and isinstance(task := self._task(spec), BumpsTask) and isinstance(self.source, KnownSource):
            return self.source.member_of(task, spec.n_samples, replicate if spec.is_fresh else -1 - replicate)
        return self.source.at(spec.n_samples, replicate)

    def _splits(self, spec: TrialSpec) -> Iterator[_Split]:
        most = self.validation_rows and max(self.validation_rows, spec.n_samples)
        for replicate in range(self.repeats) if spec.seed is None else [spec.seed]:
            source, draw = self._source(spec, replicate), data_seed(self.seed, spec, replicate)
            split = partial(_Split, replicate, source, seed=learner_seed(self.seed, spec, replicate))
            if spec.phase == "final":
                assert isinstance(source, TableSource)
                yield split(source.outside_test(), None)
            elif spec.phase == "search" and self.folds:
                assert isinstance(source, TableSource)
                yield from (split(*fold) for fold in source.folds(spec.n_samples, draw, self.folds, most))
            elif isinstance(source, TableSource):
                yield split(source.training(spec.n_samples, draw), source.validation(draw, most))
            else:
                yield split(source.training(spec.n_samples, draw), source.validation(draw))

    def _fit(self, spec: TrialSpec, split: _Split, monitor: ModelMonitor | None) -> Model:
        if not spec.baseline:
            learner = self.learner.with_setting(spec.setting)
            model = fit_model(split.training, learner, spec.sizes, self.mode, split.seed, self.device, monitor)
            return model.with_effects(split.training) if spec.phase == "final" else model
        assert split.validation
        if spec.baseline in ON_CELLS:
            return fit_on_cells(spec.baseline, split.training, split.replicate, split.validation)
        preprocessor, facts = Preprocessor.of(split.training), self.source.facts
        training, validation = map(preprocessor.transform, (split.training, split.validation))
        labelled = Dataset(training.x, training.y, n_classes=training.n_classes)
        if spec.baseline in BY_LABELS:
            fit = partial(fit_by_labels, spec.baseline, self.learner, labelled, spec.sizes, self.mode)
            baseline = fit(split.seed, self.device)
        else:
            baseline = fit_baseline(spec.baseline, self._task(spec), facts, labelled, validation, split.replicate)
        return Model(baseline, preprocessor, facts.classes)


def data_seed(seed: int, spec: TrialSpec, replicate: int) -> int:
    """The best setting, its rivals and the baselines get the same draws, on which nothing was chosen."""
    return derive_seed(seed, "fresh" if spec.is_fresh else spec.phase, replicate)


def learner_seed(seed: int, spec: TrialSpec, replicate: int) -> int:
    """The final fit has the study's own, so that with open sizes it is the model that `hardmax fit` tests."""
    return seed if spec.phase == "final" else derive_seed(data_seed(seed, spec, replicate), "learner")


def _tail(file: IO[str]) -> str:
    file.flush()
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), _LONGEST_OUTPUT, max(size - _LONGEST_OUTPUT, 0)).decode(errors="replace")


def _lacks_a_module(error: BaseException) -> bool:
    return isinstance(error, ImportError) or isinstance(error.__cause__, ImportError)


def _worker_error(error: Exception) -> WorkerError:
    fix = INSTALL_ADVICE if _lacks_a_module(error) else "mend that machine, and run the study again"
    return WorkerError(redact(f"{gethostname()} cannot run a trial ({one_line(error, 300)}); {fix}"))


def _score(model: Model, spec: TrialSpec, split: _Split) -> _Scored:
    most = most_test_samples(spec.baseline) if spec.baseline else None
    held_out = _head(split.source.test(), most) if spec.is_fresh else split.validation  # the only use of the test data
    assert held_out
    f = model.decision_function(held_out)
    by_row = row_losses(f, held_out) if held_out.posterior is None else {}
    losses = means_of(by_row) if by_row else risks(f, held_out)
    if not spec.baseline:
        if validation := split.validation:
            on_validation = risks(model.decision_function(validation), validation) if spec.is_fresh else losses
            losses = losses | {"validation_brier": on_validation["brier"]}
        losses |= _of_training(model, split.training)
    diagnostics = _diagnostics(f, held_out) if by_row and spec.is_fresh else {}
    return _Scored(split.replicate, model, losses, len(held_out), by_row, diagnostics)


def _diagnostics(f: Estimates, test: Dataset) -> dict[str, Any]:
    each = probabilities(f)
    counts = confusion(likeliest(each), test)
    return {
        "confusion": counts.ravel().tolist(),
        "auc": auc(each, test),
        "balanced_accuracy": balanced_accuracy(counts),
        "calibration": list(chain(*Calibration.of(each, test))),
    }


def _of_training(model: Model, training: Dataset) -> dict[str, float]:
    mse = squared_error(model.decision_function(training), training)
    figures = {"train_mse": mse}
    if training.posterior is not None:
        figures["train_mse_gap"] = mse - float(np.mean((training.posterior - training.y) ** 2))
    return figures


def _head(data: Dataset, most: int | None) -> Dataset:
    return data.take(np.arange(most)) if most and most < len(data) else data


def _figures(fits: list[_Scored], spec: TrialSpec, has_blocks: bool) -> dict[str, Any]:
    """The columns of a complete trial. Folds count by their rows, and a size is the largest that any fit used."""
    weights = [fit.n_scored for fit in fits] if has_blocks and fits[1:] else None
    losses = {name: fmean([fit.losses[name] for fit in fits], weights) for name in fits[0].losses}
    if "squared_l2" in losses:
        losses["root_l2"] = math.sqrt(losses.pop("squared_l2"))
    models = [fit.model for fit in fits]
    fields: dict[str, Any] = {
        "status": "complete",
        "nnz_total": max((model.nnz for model in models if model.encoders[1:]), default=None),
        "nnz": max(model.classifier.nnz for model in models),
        "h_used": max(model.classifier.heads_used for model in models),
        "terms": max((model.terms for model in models if model.terms is not None), default=None),
        "heads_needed": max((one.heads_needed for model in models for one in model.encoders), default=None),
        "units_needed": max((one.units_needed for model in models for one in model.encoders), default=None),
        "note": models[-1].classifier.note,
        **fits[0].diagnostics,
        **losses,
    }
    # Of the first replicate alone, in which no row is held out twice.
    rows = [fit.row_losses for fit in fits if fit.replicate == fits[0].replicate]
    if has_blocks:
        fields |= {BLOCKS[name]: in_blocks(np.concatenate([fold[name] for fold in rows])) for name in rows[0]}
    if spec.baseline and spec.baseline != "holdout":
        fields |= {"h": max(1, fields["h_used"]), "L_n": max(1, fields["nnz"])}
    if spec.sizes == OPEN_SIZES:
        chosen = np.max([encoder.sizes for model in models for encoder in model.encoders], axis=0)
        fields |= Sizes(*chosen.tolist()).by_symbol()
    return fields
