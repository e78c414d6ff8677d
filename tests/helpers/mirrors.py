"""Mirroring made-up results to a real store."""

from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Pipe
from pathlib import Path
from tempfile import mkdtemp
from threading import Thread
from unittest.mock import patch

import pytest
from support import result_of

from pipeline.analysis import summarize
from pipeline.study import StudyFolder
from pipeline.tracking import Ending, Mirror, _follower, _mirror

FINISHED = Ending("FINISHED")


@contextmanager
def on_a_thread():
    """Meanwhile a thread stands in for the mirror's process, which would spend seconds on its imports."""
    with suppress(ImportError):
        import_module("polars")  # or scikit-learn may find it half imported by MLflow on the other thread

    @contextmanager
    def started(*_):
        ours, theirs = Pipe()
        (thread := Thread(target=_follower.follow, args=[theirs], daemon=True)).start()
        with theirs:
            with ours:
                yield ours
            thread.join()

    with patch.object(_mirror, "_started", started), patch.object(_follower, "_NICENESS", 0):
        yield


def folder_with(results):
    folder = StudyFolder(Path(mkdtemp(dir=".")))
    folder.write_results(results)
    return folder


def made_up(spec):
    """No two settings of a phase tie, and baselines beat them all."""
    if spec.baseline:
        return result_of(spec, (1 + spec.seed) / 10 / spec.n_samples, h=45, L_n=45)
    sizes = spec.sizes
    return result_of(spec, (sizes.n_heads + sizes.n_layers / 3 + sizes.max_nonzeros / 70 + (spec.seed or 0)) / 100)


def ending_of(study, results, *paths, status="FINISHED"):
    summary = summarize(study, results)
    return Ending(status, summary.curves(), summary.model_dump(), paths)


def mirror_once(store, study, study_id, results, ending=FINISHED):
    """One start of a study that meets no fault."""
    warnings = []
    patient = patch.object(_mirror, "_TO_END", 120)  # a busy machine may need more than a stopped study waits
    with patient, Mirror(store, study, folder_with(results), study_id, warnings.append) as mirror:
        mirror.close(ending)
    if warnings or not mirror.is_whole:
        pytest.fail(f"the store is not whole: {warnings}")
    return mirror
