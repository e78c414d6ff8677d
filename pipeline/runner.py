"""Private module of the public `run_study`."""

import json
import math
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from pipeline.core import InputError
from pipeline.pretrained import anchored
from pipeline.study import StudyFolder, load_suite, usual_folder

_ERROR = "error: "


@dataclass(frozen=True)
class _Results:
    """What `run_study` gives. Of a config with several studies, each table has a column `study`."""

    trials: pd.DataFrame
    sizes: pd.DataFrame
    slopes: pd.DataFrame
    folder: Path

    def __repr__(self) -> str:
        return f"<{len(self.trials)} trials in {self.folder}; see .trials, .sizes and .slopes>"


def run_study(
    config: str | PathLike[str] | Mapping[str, Any] = "quick",
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    tracking_uri: str | None = None,
    address: str | None = None,
    workers: int | None = None,
) -> _Results:
    """Run, resume or extend a study as `hardmax run` does, and return its results.

    It runs in a process of its own, so it leaves the caller's Ray, MLflow run and environment alone.

    Parameters
    ----------
    config : path, name or mapping
        A config file, a data file, a shipped config's name, or a config's keys.
    overrides : mapping
        Keys to change, as in `{"search.trials": 40}`.
    out, tracking_uri, address, workers
        As the command's flags.

    Returns
    -------
    An object with the study's `folder` and three DataFrames: `trials`, as in trials.csv; `sizes`, with a row for the
    best setting, the theorem's and each baseline at each n; and `slopes`, with a row for each exponent.

    Raises ValueError on bad input, and RuntimeError if the study fails.
    """
    changes = [f"{key}={_as_json(value)}" for key, value in (overrides or {}).items()]
    with TemporaryDirectory(prefix="hardmax-") as scratch:
        if isinstance(config, Mapping):
            Path(scratch, "study.yaml").write_text(_as_json(_anchored(config)))
            config = Path(scratch, "study.yaml")
        suite = load_suite(os.fspath(config), changes)
        folder = Path(out or usual_folder(suite.name)).absolute()
        options = {"out": folder, "address": address, "workers": workers}
        flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
        _run([*flags, *(f"--set={change}" for change in changes), "--", os.fspath(config)], tracking_uri)
    tables = {member: _tables(StudyFolder(folder / member)) for member in suite.configs}
    trials, sizes, slopes = tables.get("") or (
        pd.concat(parts, keys=list(tables), names=["study"]).reset_index(level=0).reset_index(drop=True)
        for parts in zip(*tables.values(), strict=True)
    )
    return _Results(trials, sizes, slopes, folder)


def _as_json(value: Any) -> str:
    """Which is YAML too. Paths, ranges and NumPy's numbers and arrays are welcome."""

    def plain(other: Any) -> Any:
        return (
            other.tolist() if hasattr(other, "tolist") else [*other] if isinstance(other, range) else os.fspath(other)
        )

    return json.dumps(value, default=plain, ensure_ascii=False)


def _anchored(keys: Mapping[str, Any]) -> dict[str, Any]:
    """A config's paths would start at its own folder."""
    return {
        key: _anchored(value) if isinstance(value, Mapping) else _absolute(key, value) for key, value in keys.items()
    }


def _absolute(key: str, value: Any) -> Any:
    if key in ("path", "test") and isinstance(value, str | PathLike):
        return Path(value).expanduser().absolute()
    if key in ("embedding", "model") and isinstance(value, str | PathLike):
        return anchored(os.fspath(value), Path.cwd())
    return value


def _run(arguments: list[str], tracking_uri: str | None) -> None:
    """Its progress goes through `sys.stderr`, which a notebook shows."""
    # Not `-m pipeline`: the caller's folder may hold a pipeline.py.
    start = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}); from pipeline.cli import main; main()"
    # A notebook sets FORCE_COLOR, but cannot redraw the lines of a progress table.
    environment = {name: value for name, value in os.environ.items() if name not in ("FORCE_COLOR", "TTY_COMPATIBLE")}
    environment |= {"PYTHONUTF8": "1"} | ({"MLFLOW_TRACKING_URI": tracking_uri} if tracking_uri else {})
    command, cause = [sys.executable, "-P", "-c", start, "run", *arguments], ""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment, encoding="utf-8", errors="replace"
    ) as driver:
        try:
            for line in driver.stderr or ():
                if line.startswith(_ERROR):
                    cause = line.removeprefix(_ERROR).strip()
                else:
                    print(line, end="", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            driver.terminate()
            driver.communicate()
            raise
    if code := driver.returncode:
        raise (InputError if code == 2 else RuntimeError)(cause or f"the study ended with exit code {code}")


def _tables(folder: StudyFolder) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    summary = json.loads(folder.summary.read_bytes())
    sizes = [
        {"n_samples": row["n_samples"], "setting": name} | _flat(outcome)
        for row in summary["sizes"]
        for name, outcome in ({"best": row["best"], "theorem": row["theorem"]} | row["baselines"]).items()
        if outcome
    ]
    slopes = [{"quantity": name} | _flat(slope) for name, slope in summary["slopes"].items()]
    trials = pd.read_csv(folder.trials, dtype={"node": str})
    return trials, pd.DataFrame(sizes), pd.DataFrame(slopes)


def _flat(record: Mapping[str, Any]) -> dict[str, Any]:
    plain = {key: value for key, value in record.items() if not isinstance(value, dict | list)}
    return {key: math.nan if value is None else value for key, value in plain.items()}
