"""From what the user typed to a checked config."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import islice
from os.path import expanduser
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from pipeline.core import InputError, did_you_mean
from pipeline.pretrained import anchored
from pipeline.study._config import FILE_KEYS, StudyConfig
from pipeline.study._messages import explain

_DATA_SUFFIXES = {
    *(".csv", ".tsv", ".data", ".txt", ".gz", ".parquet", ".jsonl", ".ndjson", ".npz", ".ts"),
    *(".xlsx", ".xlsm", ".arff"),
    *(".xls", ".zip", ".npy"),  # of which the reader says how to convert them
}
_SHORT_FORMS = {"embedding": "model", "sampler": "class"}  # a section that may be given as the value of this key
_MAX_BYTES = 2**20
_MAX_STUDIES = 100
_MAX_VALUES = 100_000


class Suite(NamedTuple):
    """The studies of one config file, each under the name of its subfolder. A lone study has none."""

    name: str
    configs: dict[str, StudyConfig]


def load_suite(name: str, overrides: Sequence[str] = ()) -> Suite:
    """`name` is a config file, a data file, or a shipped config. Each override is `key.subkey=value`."""
    raw, folder = _locate(name)
    if "studies" not in raw:
        config = _checked(raw, folder, overrides)
        return Suite(config.name, {"": config})
    configs = {}
    for member, changes in _members(raw.pop("studies")).items():
        try:
            config = _checked(_merged(raw, changes), folder, overrides)
        except InputError as error:
            raise InputError(f"studies.{member}: {error}") from None
        configs[member] = config.model_copy(update={"name": f"{config.name[: 99 - len(member)]} {member}"})
    return Suite(config.name, configs)


def load_config(name: str, overrides: Sequence[str] = ()) -> StudyConfig:
    """Of a lone study."""
    return _checked(*_locate(name), overrides)


def _locate(name: str) -> tuple[dict[str, Any], Path]:
    """The settings as written, and the folder at which their paths start."""
    path = Path(expanduser(name))
    if (path / "study.json").is_file():
        raise InputError(f"CONFIG: {name} is a folder; to continue its study, run {path / 'config.yaml'} --out {name}")
    folder = path.parent
    if path.suffix.lower() in _DATA_SUFFIXES:
        raw: dict[str, Any] = {"task": {"kind": "file", "path": path.name}}
    elif path.is_file():
        raw = _read(path)
    else:
        raw, folder = _read(_shipped(name)), Path.cwd()
    raw.setdefault("name", Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem)
    return raw, folder


def _checked(raw: dict[str, Any], folder: Path, overrides: Sequence[str]) -> StudyConfig:
    _anchor_paths(raw, folder)
    # Changes of kind go first, as they discard the old kind's keys.
    for override in sorted(overrides, key=lambda override: ".kind=" not in override):
        _apply(raw, override)
    _anchor_paths(raw, Path.cwd())
    try:
        return StudyConfig.model_validate(raw)
    except ValidationError as error:
        raise InputError(explain(error.errors()[0], raw)) from None


def _members(studies: Any) -> dict[str, dict[str, Any]]:
    example = "as in studies: {wide: {task: {d: 8}}, long: {task: {l: 16}}}"
    if not isinstance(studies, dict) or not 0 < len(studies) <= _MAX_STUDIES:
        raise InputError(f"studies: give 1 to {_MAX_STUDIES} names, each with the keys that it changes, {example}")
    members = {str(name): changes or {} for name, changes in studies.items()}
    taken = ["figures", "tables"]  # by the suite's own report
    for name, changes in members.items():
        if not re.fullmatch(r"\w[\w-]{0,39}", name) or name.casefold() in taken:
            raise InputError(f"studies: {name!r} cannot name a folder; give another, of up to 40 letters, digits and -")
        if not isinstance(changes, dict) or "name" in changes:
            raise InputError(f"studies.{name}: give the keys that this study changes, other than name, {example}")
        taken.append(name.casefold())
    return members


def _merged(raw: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A section keeps the keys that are not changed, unless its kind is."""
    merged = deepcopy(raw)
    for key, new in deepcopy(changes).items():
        old = merged.get(key)
        is_kept = isinstance(old, dict) and isinstance(new, dict) and (old | new).get("kind") == old.get("kind")
        merged[key] = old | new if is_kept and key != "seeds" else new
    return merged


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
            f"CONFIG: {path} is not UTF-8 text; if it is data, give it its format's ending, such as .csv"
        ) from None
    if not isinstance(raw, dict):
        raise InputError(f"CONFIG: {path} holds no settings; write lines such as `task: {{kind: cross}}`")
    return raw


def _parse(text: str, origin: str) -> Any:
    """YAML 1.2, in which 1e-3 is a number, `no` is a word and a repeated key is an error."""
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(text)
        if sum(1 for _ in islice(_nodes(root), _MAX_VALUES + 1)) <= _MAX_VALUES:
            return root and yaml.constructor.construct_document(root)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"{origin}{place}: {problem}; correct the YAML there, indenting with spaces") from None
    raise InputError(f"{origin}: with its aliases written out it has over {_MAX_VALUES:,} values; give fewer")


def _nodes(root: Any) -> Iterator[Any]:
    """Each as often as aliases repeat it, which a few hundred bytes can make billions, or endless."""
    waiting = [iter([root])]
    while waiting:
        if (node := next(waiting[-1], None)) is None:
            waiting.pop()
            continue
        yield node
        if not isinstance(children := node if isinstance(node, tuple) else node.value, str):
            waiting.append(iter(children))


def _apply(raw: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not (key := key.strip()) or not equals:
        raise InputError(f"--set {override}: write key=value, such as --set search.trials=40")
    if key.partition(".")[0] == "studies":
        raise InputError(f"--set {key}: --set changes every study alike; to change one, edit a copy of the config")
    value = _parse(text, f"--set {key}")
    *sections, last = key.split(".")
    for section in sections:
        if section in _SHORT_FORMS and isinstance(raw.get(section), str):
            raw[section] = {_SHORT_FORMS[section]: raw[section]}
        if not isinstance(raw.get(section), dict):
            raw[section] = {}
        raw = raw[section]
    if last == "kind" and raw.get("kind") != value:
        raw.clear()
    raw[last] = value


def _anchor_paths(raw: dict[str, Any], folder: Path) -> None:
    task = raw.get("task")
    for section, key in (*((task, key) for key in FILE_KEYS), (raw.get("learner"), "path")):
        if isinstance(section, dict) and isinstance(section.get(key), str):
            section[key] = str((folder / expanduser(section[key])).absolute())
    embedding = task.get("embedding") if isinstance(task, dict) else None
    for section, key in ((task, "embedding"), (embedding, "model"), (raw.get("learner"), "model")):
        if isinstance(section, dict) and isinstance(section.get(key), str):
            section[key] = anchored(section[key], folder)
