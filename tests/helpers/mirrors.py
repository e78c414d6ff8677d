"""Mirroring made-up results to a real store."""

from contextlib import contextmanager
from multiprocessing.connection import Pipe
from pathlib import Path
from tempfile import mkdtemp
from threading import Thread
from unittest.mock import patch

import pytest

from pipeline.study import StudyFolder
from pipeline.tracking import Ending, Mirror, _follower, _mirror

FINISHED = Ending("FINISHED")


@contextmanager
def on_a_thread():
    """Meanwhile a thread stands in for the mirror's process, which would spend seconds on its imports."""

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


def mirror_once(store, study, study_id, results, ending=FINISHED):
    """One start of a study that meets no fault."""
    warnings = []
    with Mirror(store, study, folder_with(results), study_id, warnings.append) as mirror:
        mirror.close(ending)
    if warnings or not mirror.is_whole:
        pytest.fail(f"the store is not whole: {warnings}")
    return mirror
