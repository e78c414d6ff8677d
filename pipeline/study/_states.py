"""A study's pretrained model: checked before anything is written, and run over each text once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

from pipeline.core import InputError, Texts, write_atomically
from pipeline.data import TextSource
from pipeline.pretrained import Embedder, Progress, States
from pipeline.study._execution import Executor
from pipeline.study._folder import StudyFolder
from pipeline.study._study import Study
from pipeline.trial import TrialRunner, claim_device

_KEY = "task.embedding"
_TEXTS_IN_A_FILE = 8192  # so that an interrupted run loses no more


def check_pretrained(study: Study, runner: TrialRunner) -> None:
    """This also downloads it, once for all workers of this machine."""
    study.config.learner.download()
    if study.config.embedding and isinstance(runner.source, TextSource):
        Embedder.of(study.config.embedding, _KEY).refuse_too_many(len(runner.source.texts))


def with_states(
    study: Study,
    runner: TrialRunner,
    folder: StudyFolder,
    executor: Executor,
    on_progress: Progress,
    warn: Callable[[str], None],
) -> TrialRunner:
    """What the folder does not have yet is computed by a cluster's workers, or else here."""
    source, embedding, resources = runner.source, study.config.embedding, study.config.resources
    if not embedding or not isinstance(source, TextSource):
        return runner
    embedder, texts = Embedder.of(embedding, _KEY), source.texts
    folder.cache.mkdir(exist_ok=True)
    if (probe := _read(folder.cache / "probe.npy")) is None:
        _write(folder.cache / "probe.npy", embedder.probe)
    elif not embedder.agrees_with(probe):
        raise InputError(f"{_KEY}: {embedding.model} has changed since this study began; choose another --out")

    states, missing = np.empty((len(texts), *embedder.probe.shape), np.float32), {}
    for start in range(0, len(texts), _TEXTS_IN_A_FILE):
        if (kept := _read(folder.cache / f"states-{start}.npy")) is None:
            missing[start] = texts[start : start + _TEXTS_IN_A_FILE]
        else:
            states[start : start + len(kept)] = kept

    def tell(n_more: int = 0, _: int = 0) -> None:
        on_progress(len(texts) - sum(map(len, missing.values())) + n_more, len(texts))

    def keep(start: int, found: States) -> None:
        _write(folder.cache / f"states-{start}.npy", found)
        states[start : start + len(missing.pop(start))] = found
        tell()

    if missing and executor.address:
        embed, parts, refusal = partial(_on_a_worker, embedder, resources.gpus), dict(missing), ""
        for start, found in zip(parts, executor.map(embed, list(parts.values()), resources), strict=True):
            if isinstance(found, str):
                refusal = found
            else:
                keep(start, found)
        if refusal:
            warn(f"The head embeds the texts itself, which is slower, since a worker cannot: {refusal}")
    for start, part in list(missing.items()):
        keep(start, embedder(part, device="auto", on_progress=tell))
    return replace(runner, source=source.embedded(embedder, states))


def _on_a_worker(embedder: Embedder, gpus: float, texts: Texts) -> States | str:
    """Or why it cannot, as when the model's folder is on the head alone."""
    try:
        return embedder(texts, claim_device(gpus))
    except InputError as error:
        return str(error)


def _read(path: Path) -> np.ndarray | None:
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    return None


def _write(path: Path, array: np.ndarray) -> None:
    np.save(content := BytesIO(), array)
    write_atomically(path, content.getvalue())
