import os

import optuna
from optuna.storages.journal import JournalFileBackend
from support import play, result_of, tiny

from pipeline.core import Sizes
from pipeline.search._journal import Journal
from pipeline.trial import TrialSpec


def some_results():
    results = play(tiny()[0], [], lambda spec: result_of(spec, 0.1), stop_after=3)
    return [*results, result_of(TrialSpec("theorem", 60, Sizes(99, 9, 9, 9999, 9), 0), None)]


def test_it_survives_a_torn_line_a_stale_lock_and_a_changed_space(tmp_path):
    path, results = tmp_path / "journal.log", some_results()
    Journal(path).record(results[:2], tiny()[0])
    path.write_bytes(path.read_bytes() + b'{"op_code": 4, "work')
    (tmp_path / "journal.log.lock").symlink_to(path)
    Journal(path).record(results[2:], tiny(space={})[0])
    assert Journal(path).read() == results


def test_a_batch_takes_one_sync_and_no_symlink_and_optuna_reads_it(tmp_path, monkeypatch):
    path, results, synced = tmp_path / "journal.log", some_results(), []
    with monkeypatch.context() as patched:
        patched.delattr(os, "symlink")
        patched.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_size))
        Journal(path).record(results, tiny()[0])
    assert synced == [path.stat().st_size]
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(path)))
    trials = optuna.load_study(study_name="n=60", storage=storage).trials
    assert [trial.user_attrs["key"] for trial in trials] == [result.key for result in results[:3]]
