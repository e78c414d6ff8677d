"""A study's folder. docs/formats.md describes each file."""

import csv
import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from io import StringIO
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout
from ruamel.yaml import YAML

from pipeline.core import InputError, __version__, write_atomically
from pipeline.data import Facts
from pipeline.learners import Cost
from pipeline.study._config import Profiling, StudyConfig
from pipeline.study._loading import load_config
from pipeline.study._resolving import resolve
from pipeline.study._study import Study
from pipeline.trial import Curve, Finished, Point, TrialResult

FORMAT_VERSION = 7

_COLUMNS = [name for name in TrialResult.model_fields if name != "curve"]
_WITHOUT_PROFILES = ("0.1.0", "0.2.0")
_WITHOUT_BOOSTING = "0.3.0"
_UP_TO_FORMAT_5 = {"mode": "use_up", "search.folds": 0, "search.validation_rows": "all"}  # unsaid in its identity
_GROW_UP_TO_FORMAT_5 = {"learner.layout": "proof", "learner.pooling": False}


def usual_folder(name: str) -> Path:
    return Path("runs", re.sub(r"[^\w.-]+", "-", name).strip("-.") or "study")


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "study.json"
        self.config = path / "config.yaml"
        self.journal = path / "journal.log"
        self.trials = path / "trials.csv"
        self.curves = path / "curves.csv"
        self.summary = path / "summary.json"
        self.report = path / "report.html"
        self.models = path / "models"
        self.logs = path / "logs"
        self.cache = path / "cache"
        self.figures = path / "figures"
        self.tables = path / "tables"

    @property
    def id(self) -> str:
        return self._read_manifest()["id"]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system holds the lock, and lets it go when its holder dies."""
        if not self.manifest.exists():
            self._refuse_to_overwrite()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"--out: a study is running in {self.path}; wait for it, or choose another") from None
        except OSError as error:
            raise InputError(f"--out: cannot write to {self.path} ({error.strerror}); choose another") from None
        with lock:
            yield

    def check(self, study: Study) -> None:
        """Refuse what `claimed` would, but write nothing."""
        if self.manifest.exists():
            with self.locked():
                self._manifest_for(study)
                self._refuse_unrecorded_objective(study)
        else:
            self._refuse_to_overwrite()

    @contextmanager
    def claimed(self, study: Study) -> Iterator[str]:
        """Hold the folder for a new study, or for more of the one it has. Gives the study's id."""
        with self.locked():
            manifest = self._manifest_for(study)
            manifest |= {"format_version": FORMAT_VERSION, "facts": asdict(study.facts)}
            self._write_manifest(manifest | {"last_config": study.config.model_dump(mode="json")})
            self._write_config(study)
            self.models.mkdir(exist_ok=True)
            self.logs.mkdir(exist_ok=True)
            yield manifest["id"]

    def continuing(self, config: StudyConfig) -> StudyConfig:
        """Where a config is silent, a study goes on as it began, and gets nothing that its release did not have."""
        if not self.manifest.exists():
            return config
        manifest = self._read_manifest()
        began, started_with = _as_it_began(manifest["identity"]), manifest.get("started_with")
        folds = began["search.folds"] if config.search.folds is None else config.search.folds
        search = {"folds": folds, "validation_rows": config.search.validation_rows or began["search.validation_rows"]}
        kept = {"mode": config.mode or began["mode"], "search": config.search.model_copy(update=search)}
        silent = (key for key in ("layout", "pooling") if getattr(config.learner, key, "") is None)
        kept["learner"] = config.learner.model_copy(update={key: began.get(f"learner.{key}") for key in silent})
        if "mode" not in manifest["identity"]:
            kept["final_fit"] = config.final_fit or False
        if started_with in _WITHOUT_PROFILES:
            kept |= {"profile": config.profile or False, "baselines": config.baselines or ()}
        if started_with == _WITHOUT_BOOSTING and config.task.kind == "file" and config.baselines is None:
            kept["baselines"] = ("constant",)
        return config.model_copy(update=kept)

    def changes(self, study: Study) -> list[str]:
        """How this config differs from the one with which the folder last ran."""
        if not self.manifest.exists():
            return []
        # config.yaml may be the very file that the user has edited, so it serves only where nothing else does.
        if not (last := self._read_manifest().get("last_config")):
            try:
                last = self.read_study().config.model_dump(mode="json")
            except InputError:
                return []
        # Up to 0.5.0 there were no such keys.
        unsaid = {"tracking.runs": "trial", "search.validation_rows": "all", "search.objective": study.usual_measure}
        before = unsaid | (_GROW_UP_TO_FORMAT_5 if last["learner"]["kind"] == "grow" else {}) | _by_key(last)
        if isinstance(before["profile"], dict):
            before["profile"] = Profiling().model_dump() | before["profile"]
        return _differences(before, _by_key(study.config.model_dump(mode="json")), json.dumps)

    def read_study(self) -> Study:
        manifest = self._read_manifest()
        if not self.config.is_file():
            raise InputError(f"{self.config} is missing; run the study again to restore it")
        study = resolve(self.continuing(load_config(str(self.config))), Facts(**manifest["facts"]))
        if changes := _conflicts(manifest["identity"], study.identity()):
            raise InputError(f"{self.config} no longer describes this study's trials ({changes}); change it back")
        return replace(study, too_costly={key: Cost(*cost) for key, cost in manifest.get("too_costly", {}).items()})

    def write_costs(self, study: Study) -> None:
        if study.too_costly:
            self._write_manifest(self._read_manifest() | {"too_costly": study.too_costly})

    def read_store(self) -> dict[str, str]:
        """Where MLflow last got its runs. Empty up to format 6."""
        return self._read_manifest().get("store", {})

    def write_store(self, record: dict[str, str]) -> None:
        self._write_manifest(self._read_manifest() | {"store": record})

    def read_results(self) -> list[TrialResult]:
        curves = self._read_curves() if self.curves.exists() else {}
        with _rows(self.trials) as rows:
            return [TrialResult.model_validate({**row, "curve": curves.get(row["key"], ())}) for row in rows]

    def write_results(self, results: Sequence[TrialResult]) -> None:
        write_atomically(self.curves, _as_csv([("key", *Point._fields), *_curve_rows(results)]))
        write_atomically(self.trials, _as_csv([_COLUMNS, *_trial_rows(results)]))

    def append_results(self, results: Sequence[TrialResult]) -> None:
        for path, rows in ((self.curves, _curve_rows(results)), (self.trials, _trial_rows(results))):
            length = path.stat().st_size
            try:
                with path.open("ab") as file:
                    file.write(_as_csv(rows))
            except OSError:
                os.truncate(path, length)  # a full disk would leave half a row
                raise

    def model(self, key: str) -> Path:
        return self.models / f"{key}.safetensors"

    def log(self, key: str) -> Path:
        return self.logs / f"{key}.log"

    def write_files(self, finished: Finished) -> None:
        """A trial's weights and its log. That of an earlier attempt goes."""
        key = finished.result.key
        if finished.model:
            write_atomically(self.model(key), finished.model)
        if finished.log:
            write_atomically(self.log(key), finished.log.encode(errors="backslashreplace"))
        else:
            self.log(key).unlink(missing_ok=True)

    def read_files(self, result: TrialResult) -> Finished:
        model = self.model(result.key)
        return Finished(result, model.read_bytes() if model.exists() else None, self.read_log(result.key))

    def read_log(self, key: str) -> str:
        return self.log(key).read_text("utf-8", "replace") if self.log(key).exists() else ""

    def _read_curves(self) -> dict[str, Curve]:
        curves: dict[str, Curve] = defaultdict(tuple)
        with _rows(self.curves) as rows:
            for row in rows:
                point = Point(int(row["step"]), int(row["n_steps"]), float(row["train_mse"]), float(row["score"]))
                curves[row["key"]] += (point,)
        return curves

    def _manifest_for(self, study: Study) -> dict[str, Any]:
        manifest = self._read_manifest() if self.manifest.exists() else self._new_manifest(study)
        if changes := _conflicts(manifest["identity"], study.identity()):
            going_on = shlex.join(["hardmax", "run", str(self.config), "--out", str(self.path)])
            raise InputError(
                f"--out: {self.path} holds a different study ({changes}); choose another --out, "
                f"or go on with that study: {going_on}"
            )
        return manifest

    def _refuse_unrecorded_objective(self, study: Study) -> None:
        """The objective may change, as each trial records every measure. But earlier releases recorded fewer."""
        if study.objective.goals == (study.usual_measure,) or not self.trials.exists():
            return
        measures = [goal for goal in study.objective.goals if goal != "nnz"]
        for trial in (one for one in self.read_results() if one.phase == "search" and one.status == "complete"):
            for measure in measures:
                if getattr(trial, measure) is None or (trial.brier_blocks and not trial.blocks(measure)):
                    raise InputError(
                        f"search.objective: the trials in {self.path} were recorded without what {measure} needs; "
                        "choose another --out"
                    )

    def _new_manifest(self, study: Study) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "started_with": __version__,
            "id": uuid4().hex,
            "identity": study.identity(),
        }

    def _read_manifest(self) -> dict[str, Any]:
        if not self.manifest.is_file():
            raise InputError(f"{self.path} holds no study; give a folder that `hardmax run` wrote")
        try:
            manifest = json.loads(self.manifest.read_bytes())
            is_newer = manifest["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.manifest} is damaged; restore it, or choose another --out") from None
        if is_newer:
            raise InputError(f"{self.path} was written by a newer release; upgrade hardmax")
        return manifest

    def _write_manifest(self, manifest: dict[str, Any]) -> None:
        write_atomically(self.manifest, json.dumps(manifest, indent=2).encode())

    def _write_config(self, study: Study) -> None:
        yaml, text = YAML(typ="safe", pure=True), StringIO()
        yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
        yaml.width = 200
        yaml.dump(study.config.model_dump(mode="json"), text)
        write_atomically(self.config, text.getvalue().encode())

    def _refuse_to_overwrite(self) -> None:
        for path in (
            self.config,
            self.journal,
            self.trials,
            self.curves,
            self.summary,
            self.report,
            self.figures,
            self.tables,
        ):
            if path.exists():
                raise InputError(f"--out: {path} is not part of a study and would be overwritten; choose another")


def _as_it_began(identity: dict[str, Any]) -> dict[str, Any]:
    """With the keys that its release did not have."""
    return _UP_TO_FORMAT_5 | (_GROW_UP_TO_FORMAT_5 if identity["learner.kind"] == "grow" else {}) | identity


def _conflicts(stored: dict[str, Any], wanted: dict[str, Any]) -> str:
    """Between two identities. Another kind of task or learner has other keys too, which would only add noise."""
    stored = _as_it_began(stored)
    for key in ("task.kind", "learner.kind"):
        if stored[key] != wanted[key]:
            return _differences({key: stored[key]}, {key: wanted[key]})[0]
    return ", ".join(_differences(stored, wanted))


def _differences(old: dict[str, Any], new: dict[str, Any], spell: Callable[[Any], str] = str) -> list[str]:
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    return [f"{key} was {spell(old.get(key))} and is now {spell(new.get(key))}" for key in changed]


def _by_key(config: dict[str, Any]) -> dict[str, Any]:
    """Each value under the key that `--set` takes, such as search.trials."""
    keys: dict[str, Any] = {}
    for name, value in config.items():
        is_section = isinstance(value, dict) and name not in ("profile", "theorem")
        keys |= {f"{name}.{key}": one for key, one in value.items()} if is_section else {name: value}
    return keys


@contextmanager
def _rows(path: Path) -> Iterator[list[dict[str, str]]]:
    """A table's rows without their empty cells. If the caller cannot read one, the table is damaged."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        rows = csv.DictReader(StringIO(text[: text.rfind("\n") + 1]))  # a killed run may leave half a row
        yield [{name: cell for name, cell in row.items() if cell} for row in rows]
    except (OSError, ValueError, KeyError):
        raise InputError(f"{path} is missing or damaged; run the study again to restore it") from None


def _trial_rows(results: Iterable[TrialResult]) -> list[list[Any]]:
    return [list(result.model_dump(include=set(_COLUMNS)).values()) for result in results]


def _curve_rows(results: Iterable[TrialResult]) -> list[list[Any]]:
    return [[result.key, *point] for result in results for point in result.curve]


def _as_csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
