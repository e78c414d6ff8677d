"""`hardmax fit`: one model of a user's file, tested beside the standard classifiers. Nothing here needs Ray."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.analysis import Fold, TradeOff, assess, trade_off
from pipeline.cli._output import figure_format, refuse_to_replace, say, warn, warnings_as_lines
from pipeline.cli._progress import Progress, showing_progress
from pipeline.cli._terminal import print_assessment, print_trade_off
from pipeline.core import NO_LIMIT, OPEN_SIZES, Dataset, InputError, Mode, heed_signals, write_atomically
from pipeline.data import TEST_SHARE, cross_validation, describe, split, split_at, split_in_folds
from pipeline.events import Embedded
from pipeline.files import FLAGS, Reading, Samples, read_pair, read_samples
from pipeline.learners import TRAINERS
from pipeline.model import (
    ClassWeights,
    Decision,
    Model,
    UserDataset,
    choose_device,
    class_weights,
    fit_model,
    on_uneven_weights,
    weighted,
)
from pipeline.pretrained import Embedder, Embedding
from pipeline.report import calibration_plot
from pipeline.wording import EventLines, phrases

_FOLDS_OF_A_TRADE_OFF = 5

_Splits = list[tuple[np.ndarray, np.ndarray]]
"""Each the training rows and the test rows."""


@dataclass(frozen=True)
class Fitting:
    """The command's arguments."""

    data: Path
    reading: Reading
    weights: str | None
    embedding: Embedding | None
    test: Path | None
    test_share: float | None
    folds: int | None
    trainer: str
    max_nonzeros: int | None
    trade_off: bool
    smallest: bool
    class_weight: str | dict[str, float] | None
    positive: str | None
    threshold: float | None
    seed: int
    device: str


def fit_file(fitting: Fitting, out: Path, plot: Path | None, as_json: bool) -> None:
    """Rows that were set aside for the test are used in the end too, unless they came from a test file."""
    _check_outputs(fitting, out, plot)
    fitting = replace(fitting, device=choose_device(fitting.device, "--device"))
    with warnings_as_lines():
        samples, splits = _read(fitting)
    rows = splits[0][0] if fitting.test else np.arange(len(samples))
    by_class = class_weights(fitting.class_weight, samples.classes, "--class-weight")
    decision = Decision().given(fitting.positive, fitting.threshold, samples.classes, ("--positive", "--threshold"))
    say(describe(samples, fitting.data.name, (fitting.test.name, len(rows)) if fitting.test else None), style="bold")
    samples, embedder = _embedded(samples, fitting.embedding)
    with showing_progress() as progress:
        fits = _Fits(fitting, samples, embedder, by_class, decision, progress)
        # With one split, its test rows have no say in the size of the saved model either.
        choosing = splits[0][0] if len(splits) == 1 else rows
        trade = fits.trade_off(choosing, "") if fitting.trade_off or fitting.smallest else None
        tested = list(fits.on_splits(splits, trade))
        progress.begin("fitting the baselines")
        assessment = assess(tested, samples, by_class, decision, fitting.seed) if tested else None
        model = (
            tested[0].model if fitting.test else fits.model(rows, fits.limit(trade), f"on all {len(rows):,} samples")
        )
        progress.begin("measuring the columns' effects")
        model = model.with_effects(training := fits.training(rows))
    for note in filter(None, [on_uneven_weights(training), model.preprocessor.note, model.classifier.note]):
        warn(note)
    write_atomically(out, model.serialize())
    if plot and assessment:
        write_atomically(plot, calibration_plot(assessment, figure_format(plot, "--plot")))
        say(f"Drew the calibration in {plot}")
    if as_json:
        figures = {"test": assessment and assessment.model_dump(), "trade_off": trade and trade.model_dump()}
        print(json.dumps({"model": str(out), "n_samples": len(rows), "nnz": model.nnz, **figures}, indent=2))
        return
    if trade or assessment:
        print()
    if trade:
        print_trade_off(trade, len(choosing), fitting.smallest)
    if assessment:
        print_assessment(assessment)
    encoders = f" in {len(model.encoders)} encoders" if model.encoders[1:] else ""
    print(f"Model: {out}, with {phrases.counted(model.nnz, 'nonzero')}{encoders}, fitted on all {len(rows):,} samples")


@dataclass(frozen=True)
class _Fits:
    """Fits some of the samples in the way that the command asks for."""

    fitting: Fitting
    samples: Samples
    embedder: Embedder | None
    by_class: ClassWeights
    decision: Decision
    progress: Progress

    def training(self, rows: np.ndarray) -> Dataset:
        return weighted(UserDataset.of(self.samples, rows, self.embedder), self.by_class)

    def model(self, rows: np.ndarray, limit: int | None, purpose: str) -> Model:
        self.progress.begin(f"fitting {purpose}")
        fitting, sizes = self.fitting, OPEN_SIZES._replace(max_nonzeros=limit or NO_LIMIT)
        learner = TRAINERS[fitting.trainer]
        model = fit_model(self.training(rows), learner, sizes, Mode.at_most, fitting.seed, fitting.device)
        return replace(model, decision=self.decision)

    def trade_off(self, rows: np.ndarray, where: str) -> TradeOff:
        def fit(kept: np.ndarray, limit: int | None) -> Model:
            return self.model(kept, limit, f"{where}{f'within {limit:,} nonzeros' if limit else 'with no limit'}")

        splits = cross_validation(self.samples, rows, _FOLDS_OF_A_TRADE_OFF, self.fitting.seed, FLAGS)
        return trade_off(fit, self.fitting.max_nonzeros, self.samples, splits, self.by_class, self.decision)

    def limit(self, trade: TradeOff | None) -> int | None:
        return trade.smallest.max_nonzeros if trade and self.fitting.smallest else self.fitting.max_nonzeros

    def on_splits(self, splits: _Splits, trade: TradeOff | None) -> Iterator[Fold]:
        """Each of several folds chooses its own size, so that no test row takes part in that."""
        for number, (kept, aside) in enumerate(splits, 1):
            where = f"fold {number} of {len(splits)}" if splits[1:] else f"on {len(kept):,} samples"
            own = self.trade_off(kept, f"{where}, ") if splits[1:] and self.fitting.smallest else trade
            yield Fold(self.model(kept, self.limit(own), where), kept, aside)


def _check_outputs(fitting: Fitting, out: Path, plot: Path | None) -> None:
    refuse_to_replace(out, fitting.data, fitting.test)
    if plot and fitting.test_share == 0:
        raise InputError("--plot: it is drawn from test rows, and --test-share 0 leaves none; give one of the two")
    if plot:
        figure_format(plot, "--plot")
        if plot.resolve() == out.resolve():
            raise InputError(f"--plot and --out are both {out}; name two files")


def _read(fitting: Fitting) -> tuple[Samples, _Splits]:
    ways = {"--test": fitting.test, "--test-share": fitting.test_share, "--folds": fitting.folds}
    if len(given := [flag for flag, value in ways.items() if value is not None]) > 1:
        raise InputError(f"{given[1]}: {given[0]} already says which rows to test on; give one of the two")
    if fitting.test:
        samples, n_rows = read_pair(fitting.data, fitting.test, fitting.reading, FLAGS, fitting.weights)
        return samples, [split_at(samples, fitting.test.name, n_rows, fitting.seed, FLAGS)]
    samples = read_samples(fitting.data, fitting.reading, FLAGS, fitting.weights)
    if fitting.folds:
        return samples, split_in_folds(samples, fitting.folds, fitting.seed, FLAGS)
    if fitting.test_share == 0:
        return samples, []
    return samples, [split(samples, fitting.test_share or TEST_SHARE, fitting.seed, FLAGS)]


def _embedded(samples: Samples, given: Embedding | None) -> tuple[Samples, Embedder | None]:
    if samples.texts is None:
        if given:
            flags = "--embedding, --states and --segments"
            raise InputError(f"DATA was not found to hold texts; name them with --text, or leave out {flags}")
        return samples, None
    embedder = Embedder.of(given or Embedding(), "--embedding")
    say(f"The encoder reads the {embedder.embedding}.")
    lines = EventLines(lambda line, event: say(line))

    def on_progress(n_done: int, n_texts: int) -> None:
        heed_signals()
        lines(Embedded(n_done, n_texts))

    return replace(samples, cells=embedder(samples.texts, "auto", on_progress)), embedder
