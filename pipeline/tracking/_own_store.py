"""A study's own store: the one that it last ran with. Its folder remembers that, but never a password."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from pipeline.core import InputError
from pipeline.study import StudyFolder
from pipeline.tracking._store import Store
from pipeline.tracking._uris import SQLITE, usable

_SECRETS = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")


def remember_store(folder: StudyFolder, store: Store) -> None:
    """A file's path is kept from the folder on too, for when the two are moved together."""
    if store.file:
        folder.write_store({"uri": store.uri, "relative": os.path.relpath(store.file.resolve(), folder.path.resolve())})
    else:
        folder.write_store({"uri": store.redact(store.uri)})


def store_for(paths: Iterable[Path], uri: str | None, warn: Callable[[str], None]) -> Store:
    """The store that the user names, or else that of the first study in these folders, or else the default."""
    named = Store.named(uri)
    folder = next((folder for folder in map(StudyFolder, paths) if folder.manifest.is_file()), None)
    if uri or os.environ.get("MLFLOW_TRACKING_URI") or not folder:
        return named
    record = folder.read_store()
    last = Store(record["uri"]) if record else None
    own = _server(last) if last and not last.file else _file(folder, last, record.get("relative"), named)
    if not own:
        cause = "no store with this study's runs was found"
        if last:
            flaw = "no longer has its runs" if last.file else "needs a login or a driver"
            cause = f"this study last ran with {last.uri}, which {flaw}"
        warn(f"{cause}, so {named.uri} is used; give --tracking-uri for another")
    return own or named


def _server(last: Store) -> Store | None:
    """A login goes only to a server that the user names."""
    if "***" not in last.uri and not any(map(os.environ.get, _SECRETS)):
        with suppress(InputError):
            return Store(usable(last.uri, "study.json"))
    return None


def _file(folder: StudyFolder, last: Store | None, relative: str | None, default: Store) -> Store | None:
    """Folders of earlier releases name none, but usually lie beside it."""
    here, then = folder.path.resolve(), last and last.file
    beside = (here / relative).resolve() if relative else None
    if then and beside == then.resolve() and then.parent.is_dir():  # nothing has moved; a deleted store is made again
        return last
    near = (parent / name for parent in here.parents[:2] for name in ("mlflow.db", "runs/mlflow.db"))
    files = [beside, then, *near, default.file]
    return next((Store(f"{SQLITE}{file}") for file in files if file and _holds(file, folder.id)), None)


def _holds(file: Path, study_id: str) -> bool:
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
        return bool(database.execute("SELECT 1 FROM tags WHERE key = 'study_id' AND value = ?", [study_id]).fetchone())
    return False
