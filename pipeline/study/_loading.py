"""From what the user typed to a checked config."""

from collections.abc import Sequence
from os.path import expanduser
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from pipeline.core import InputError, did_you_mean
from pipeline.study._config import StudyConfig
from pipeline.study._messages import explain

_TABLE_SUFFIXES = {".csv", ".tsv", ".data", ".txt"}
_MAX_BYTES = 2**20


def load_config(name: str, overrides: Sequence[str] = ()) -> StudyConfig:
    """`name` is a config file, a table, or a shipped config. Each override is `key.subkey=value`."""
    path = Path(expanduser(name))
    if (path / "study.json").is_file():
        raise InputError(f"CONFIG: {name} is a folder; to continue its study, run {path / 'config.yaml'} --out {name}")
    if path.suffix.lower() in _TABLE_SUFFIXES:
        raw: dict[str, Any] = {"task": {"kind": "file", "path": path.name}}
    else:
        path = path if path.is_file() else _shipped(name)
        raw = _read(path)
    raw.setdefault("name", path.stem)
    _anchor_path(raw, path.parent)
    # Changes of kind go first, as they discard the old kind's keys.
    for override in sorted(overrides, key=lambda override: ".kind=" not in override):
        _apply(raw, override)
    _anchor_path(raw, Path.cwd())
    try:
        return StudyConfig.model_validate(raw)
    except ValidationError as error:
        raise InputError(explain(error.errors()[0], raw)) from None


def _shipped(name: str) -> Path:
    package = Path(__file__).parents[1]
    # A wheel carries conf/ inside the package; a checkout has it beside the package.
    folder = package / "conf" if (package / "conf").is_dir() else package.parent / "conf"
    shipped = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    if name not in shipped:
        raise InputError(
            f"CONFIG: there is no file {name}; give the path of a config or a table, or name a shipped config: "
            + did_you_mean(name, shipped)
        )
    return shipped[name]


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"CONFIG: {path} is over the limit of 1 MB; if it is a table, give it the ending .csv")
    try:
        raw = _parse(path.read_text(encoding="utf-8-sig"), str(path))
    except UnicodeDecodeError:
        raise InputError(
            f"CONFIG: {path} is not UTF-8 text; give a YAML config or an uncompressed .csv table"
        ) from None
    if not isinstance(raw, dict):
        raise InputError(f"CONFIG: {path} holds no settings; write lines such as `task: {{kind: cross}}`")
    return raw


def _parse(text: str, origin: str) -> Any:
    """YAML 1.2, in which 1e-3 is a number, `no` is a word and a repeated key is an error."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"{origin}{place}: {problem}; correct the YAML there, indenting with spaces") from None


def _apply(raw: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not (key := key.strip()) or not equals:
        raise InputError(f"--set {override}: write key=value, such as --set search.trials=40")
    value = _parse(text, f"--set {key}")
    *sections, last = key.split(".")
    for section in sections:
        if not isinstance(raw.get(section), dict):
            raw[section] = {}
        raw = raw[section]
    if last == "kind" and raw.get("kind") != value:
        raw.clear()
    raw[last] = value


def _anchor_path(raw: dict[str, Any], folder: Path) -> None:
    task = raw.get("task")
    if isinstance(task, dict) and isinstance(task.get("path"), str):
        task["path"] = str((folder / expanduser(task["path"])).absolute())
