"""A study's pretrained model: checked before anything is written, and run over each text once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

from pipeline.core import InputError, write_atomically
from pipeline.data import TextSource
from pipeline.pretrained import Embedder, Progress
from pipeline.study._folder import StudyFolder
from pipeline.study._study import Study
from pipeline.trial import TrialRunner

_KEY = "task.embedding"
_TEXTS_IN_A_FILE = 8192  # so that an interrupted run loses no more


def check_pretrained(study: Study, runner: TrialRunner) -> None:
    """This also downloads it, once for all workers of this machine."""
    study.config.learner.download()
    if study.config.embedding and isinstance(runner.source, TextSource):
        Embedder.of(study.config.embedding, _KEY).refuse_too_many(len(runner.source.texts))


def with_states(study: Study, runner: TrialRunner, folder: StudyFolder, on_progress: Progress) -> TrialRunner:
    """What the folder does not have yet is computed here."""
    source, embedding = runner.source, study.config.embedding
    if not embedding or not isinstance(source, TextSource):
        return runner
    embedder, texts = Embedder.of(embedding, _KEY), source.texts
    folder.cache.mkdir(exist_ok=True)
    if not embedder.agrees_with(_kept(folder.cache / "probe.npy", lambda: embedder.probe)):
        raise InputError(f"{_KEY}: {embedding.model} has changed since this study began; choose another --out")

    def compute(start: int) -> np.ndarray:
        part = texts[start : start + _TEXTS_IN_A_FILE]
        return embedder(part, on_progress=lambda n_done, _: on_progress(start + n_done, len(texts)))

    states = np.empty((len(texts), *embedder.probe.shape), np.float32)
    for start in range(0, len(texts), _TEXTS_IN_A_FILE):
        states[start : start + _TEXTS_IN_A_FILE] = _kept(folder.cache / f"states-{start}.npy", partial(compute, start))
    return replace(runner, source=source.embedded(embedder, states))


def _kept(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    np.save(content := BytesIO(), array := compute())
    write_atomically(path, content.getvalue())
    return array
