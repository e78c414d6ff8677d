"""Private module of the public `run_study`."""

import json
import logging
import math
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO, Any

import cloudpickle
import pandas as pd

from pipeline.analysis import ranking
from pipeline.core import InputError, StudyError, one_line
from pipeline.pretrained import anchored
from pipeline.study import StudyFolder, load_suite, usual_folder
from pipeline.wording import EventLines


@dataclass(frozen=True)
class _Results:
    """What `run_study` gives. Of a config with several studies, each table has a column `study`."""

    trials: pd.DataFrame
    sizes: pd.DataFrame
    slopes: pd.DataFrame
    ranking: pd.DataFrame
    folder: Path

    def __repr__(self) -> str:
        return f"<{len(self.trials)} trials in {self.folder}; see .trials, .sizes, .slopes and .ranking>"


def run_study(
    config: str | PathLike[str] | Mapping[str, Any] = "quick",
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    tracking_uri: str | None = None,
    address: str | None = None,
    workers: int | None = None,
    retry_failed: bool = False,
) -> _Results:
    """Run, resume or extend a study as `hardmax run` does, and return its results.

    It runs in a process of its own, so it leaves the caller's Ray, MLflow run and environment alone.

    Parameters
    ----------
    config : path, name or mapping
        A config file, a data file, a shipped config's name, or a config's keys.
    overrides : mapping
        Keys to change, as in `{"search.trials": 40}`. Here and in `config`, `search.sampler` may be an Optuna sampler
        object, of which each sample size gets a copy.
    out : path or None
        The study's folder. By default `runs/NAME`.
    tracking_uri : str or None
        The MLflow store. By default `MLFLOW_TRACKING_URI`, the study's last store, or SQLite in `runs/mlflow.db`.
    address : str or None
        A Ray cluster that this machine is in: "auto" or "HOST:PORT". By default the study starts a Ray of its own.
    workers : int or None
        The most trials to run at a time. By default as many as fit.
    retry_failed : bool
        Whether trials that failed in an earlier run are run again.

    Returns
    -------
    results : object
        It has the study's `folder`, and four DataFrames. Of several studies, each has a column `study`.

        - `trials` has a row for each trial, as in trials.csv.
        - `sizes` has one for each n and `setting`, which is `best`, `theorem`, `open` or a baseline.
        - `slopes` has one for each exponent, with its interval and its verdict.
        - `ranking` has one for each n and each setting that was searched, best first.

    Raises
    ------
    InputError
        On bad input, before any training. It is a ValueError.
    WorkerError
        If a machine can train nothing. It is an InputError.
    StudyError
        If a sample size is left with no winner, or the study is cut short. It is a RuntimeError.
    """
    if workers is not None and not (isinstance(workers, Integral) and workers >= 1):
        raise InputError(f"workers is {workers!r}; give a whole number from 1 up, or None for as many as fit")
    samplers: list[Any] = []
    changes = [f"{key}={_as_json(value, samplers)}" for key, value in (overrides or {}).items()]
    with TemporaryDirectory(prefix="hardmax-") as scratch:
        if isinstance(config, Mapping):
            Path(scratch, "study.yaml").write_text(_as_json(_anchored(config), samplers))
            config = Path(scratch, "study.yaml")
        suite = load_suite(os.fspath(config), changes)
    folder = Path(out or usual_folder(suite.name)).absolute()
    _run_in_a_process((suite, folder, tracking_uri and str(tracking_uri), address, workers, retry_failed), samplers)
    tables = {member: _tables(StudyFolder(folder / member)) for member in suite.configs}
    trials, sizes, slopes, ranked = tables.get("") or (
        pd.concat(parts, keys=list(tables), names=["study"]).reset_index(level=0).reset_index(drop=True)
        for parts in zip(*tables.values(), strict=True)
    )
    return _Results(trials, sizes, slopes, ranked, folder)


def _as_json(value: Any, samplers: list[Any]) -> str:
    """Which is YAML too. Paths, ranges and NumPy's numbers and arrays are welcome. A sampler goes into the list."""

    def plain(other: Any) -> Any:
        if hasattr(other, "sample_relative"):
            if isinstance(other, type):
                raise InputError(f"search.sampler: got a class; give an object, as in {other.__name__}()")
            samplers.append(other)
            return {"class": type(other).__name__, "object": len(samplers)}
        return (
            other.tolist() if hasattr(other, "tolist") else [*other] if isinstance(other, range) else os.fspath(other)
        )

    return json.dumps(value, default=plain, ensure_ascii=False)


def _anchored(keys: Mapping[str, Any]) -> dict[str, Any]:
    """A config's paths would start at its own folder. The options of a user's learner are none of ours."""
    return {
        key: _anchored(value) if isinstance(value, Mapping) and key != "options" else _absolute(key, value)
        for key, value in keys.items()
    }


def _absolute(key: str, value: Any) -> Any:
    if key in ("path", "test") and isinstance(value, str | PathLike):
        return Path(value).expanduser().absolute()
    if key in ("embedding", "model") and isinstance(value, str | PathLike):
        return anchored(os.fspath(value), Path.cwd())
    return value


def _run_in_a_process(arguments: tuple[Any, ...], samplers: list[Any]) -> None:
    """`driver._child` is the other end. All that is shown goes through `sys.stderr`, which a notebook displays."""
    try:
        sent = cloudpickle.dumps((*arguments, samplers))  # with their classes, if a script or a notebook defines those
    except Exception as cause:
        raise InputError(
            f"search.sampler: it cannot be sent to the study's process ({one_line(cause, 200)}); "
            "give one that holds no open file or lock"
        ) from None
    # Not `-m`: the caller's folder may hold a pipeline.py. It may also hold a sampler's module, so it comes last.
    folders = [str(Path(__file__).parents[1]), *map(os.path.abspath, sys.path if samplers else ())]
    start = f"import sys; sys.path += {folders!r}; import pipeline.driver._child as c; c.main()"
    show = EventLines(lambda line, event: print(line, file=sys.stderr, flush=True), "pass retry_failed=True")
    pipe, error = subprocess.PIPE, None
    with subprocess.Popen(
        [sys.executable, "-P", "-c", start], stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | {"PYTHONUTF8": "1"}
    ) as driver:
        assert driver.stdin is not None
        assert driver.stdout is not None
        (relay := Thread(target=_relay, args=[driver.stderr], daemon=True)).start()
        try:
            with suppress(BrokenPipeError), driver.stdin:
                driver.stdin.write(sent)
            for message in _unpickled(driver.stdout):
                if isinstance(message, Exception):
                    error = message
                elif not isinstance(message, logging.LogRecord):
                    show(message)
                elif (logger := logging.getLogger(message.name)).isEnabledFor(message.levelno):
                    logger.handle(message)
        except BaseException:
            driver.terminate()
            driver.stdout.read()  # or it might never finish a message
            raise
        finally:
            relay.join()
    if error or driver.returncode:
        raise error or StudyError(f"the study ended with exit code {driver.returncode}; finished trials are kept")


def _unpickled(stream: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError, pickle.UnpicklingError):  # a process that is killed may leave half a message
        while True:
            yield pickle.load(stream)


def _relay(stream: IO[bytes]) -> None:
    """What the user's own code prints, and the traceback of a crash."""
    for line in stream:
        print(line.decode(errors="replace"), end="", file=sys.stderr, flush=True)


def _tables(folder: StudyFolder) -> tuple[pd.DataFrame, ...]:
    summary = json.loads(folder.summary.read_bytes())
    sizes = [
        {"n_samples": row["n_samples"], "setting": name} | _flat(outcome)
        for row in summary["sizes"]
        for name, outcome in ({name: row[name] for name in ("best", "theorem", "open")} | row["baselines"]).items()
        if outcome
    ]
    slopes = [{"quantity": name} | _flat(slope) for name, slope in summary["slopes"].items()]
    trials = pd.read_csv(folder.trials, dtype={"node": str})
    study = folder.read_study()
    ranked = [_flat(one.record(study)) for one in ranking(study, folder.read_results())]
    return trials, pd.DataFrame(sizes), pd.DataFrame(slopes), pd.DataFrame(ranked)


def _flat(record: Mapping[str, Any]) -> dict[str, Any]:
    plain = {key: value for key, value in record.items() if not isinstance(value, dict | list)}
    return {key: math.nan if value is None else value for key, value in plain.items()}
