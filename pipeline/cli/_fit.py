"""`hardmax fit`: one model of a user's file, tested beside the standard classifiers. Nothing here needs Ray."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.analysis import Assessment, assess
from pipeline.cli._output import refuse_to_replace, say, warn
from pipeline.cli._terminal import print_assessment
from pipeline.core import NO_LIMIT, OPEN_SIZES, InputError, Mode, heed_signals, write_atomically
from pipeline.data import TEST_SHARE, describe, split, split_at
from pipeline.events import Embedded
from pipeline.files import FLAGS, Reading, Samples, read_pair, read_samples
from pipeline.learners import TRAINERS
from pipeline.model import Model, UserDataset, choose_device, fit_model
from pipeline.pretrained import Embedder, Embedding
from pipeline.wording import EventLines, phrases


@dataclass(frozen=True)
class Fitting:
    data: Path
    test: Path | None
    test_share: float | None
    reading: Reading
    trainer: str
    max_nonzeros: int | None
    seed: int
    device: str
    embedding: Embedding | None


def fit_file(fitting: Fitting, out: Path, as_json: bool) -> None:
    """Rows that were set aside for the test are used in the end too, unless they came from a test file."""
    refuse_to_replace(out, fitting.data, fitting.test)
    fitting = replace(fitting, device=choose_device(fitting.device, "--device"))
    samples, kept, aside = _read(fitting)
    n_rows = len(kept) if fitting.test else len(samples)
    say(describe(samples, fitting.data.name, (fitting.test.name, n_rows) if fitting.test else None), style="bold")
    samples, embedder = _embedded(samples, fitting.embedding)
    model, assessment = _fit(fitting, samples, embedder, kept), None
    if len(aside):
        assessment = assess(model, samples, kept, aside, fitting.seed)
        if not as_json:
            print_assessment(assessment)
    if len(kept) < n_rows:
        model = _fit(fitting, samples, embedder, np.arange(n_rows))
    if note := model.classifier.note:
        warn(note)
    write_atomically(out, model.serialize())
    _print_model(model, out, n_rows, assessment, as_json)


def _read(fitting: Fitting) -> tuple[Samples, np.ndarray, np.ndarray]:
    """With the training rows and the test rows."""
    if fitting.test:
        if fitting.test_share is not None:
            raise InputError("--test-share: the rows of --test are the test rows; give one of the two")
        samples, n_rows = read_pair(fitting.data, fitting.test, fitting.reading, FLAGS)
        return samples, *split_at(samples, fitting.test.name, n_rows, fitting.seed, FLAGS)
    samples = read_samples(fitting.data, fitting.reading, FLAGS)
    if fitting.test_share == 0:
        return samples, np.arange(len(samples)), np.arange(0)
    return samples, *split(samples, fitting.test_share or TEST_SHARE, fitting.seed, FLAGS)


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


def _fit(fitting: Fitting, samples: Samples, embedder: Embedder | None, rows: np.ndarray) -> Model:
    training, sizes = (
        UserDataset.of(samples, rows, embedder),
        OPEN_SIZES._replace(max_nonzeros=fitting.max_nonzeros or NO_LIMIT),
    )
    model = fit_model(training, TRAINERS[fitting.trainer], sizes, Mode.at_most, fitting.seed, fitting.device)
    return model.with_effects(training)


def _print_model(model: Model, path: Path, n_rows: int, assessment: Assessment | None, as_json: bool) -> None:
    if as_json:
        test = assessment and assessment.model_dump()
        print(json.dumps({"model": str(path), "n_samples": n_rows, "nnz": model.nnz, "test": test}, indent=2))
    else:
        encoders = f" in {len(model.encoders)} encoders" if model.encoders[1:] else ""
        print(
            f"Model: {path}, with {phrases.counted(model.nnz, 'nonzero')}{encoders}, fitted on all {n_rows:,} samples"
        )
