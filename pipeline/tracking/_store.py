"""Where runs are kept. MLflow reads its settings when imported, so it is imported only through here."""

import logging
import os
import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from filelock import FileLock

from pipeline.core import redact
from pipeline.tracking._uris import SQLITE, usable

if TYPE_CHECKING:
    from mlflow import MlflowClient

MANY_RUNS = 500

_DEFAULT_FILE = Path("runs/mlflow.db")


def guard() -> None:
    """No telemetry and no price list from GitHub, for this process and any server it starts."""
    os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # stdout is for results
    # By default a server that is down holds each call for minutes, and a repeated call may make a run twice.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    os.environ.setdefault("PGCONNECT_TIMEOUT", "20")


@dataclass(frozen=True)
class Store:
    uri: str

    @classmethod
    def named(cls, uri: str | None) -> "Store":
        """The given URI, or else MLFLOW_TRACKING_URI, or else SQLite under runs/."""
        origin = "--tracking-uri" if uri else "MLFLOW_TRACKING_URI"
        return cls(usable(uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{_DEFAULT_FILE}", origin))

    @property
    def file(self) -> Path | None:
        return Path(self.uri.removeprefix(SQLITE)) if self.uri.startswith(SQLITE) else None

    @property
    def is_server(self) -> bool:
        return self.uri.startswith("http")

    @property
    def is_default(self) -> bool:
        return self.file == _DEFAULT_FILE.absolute()

    @property
    def artifact_root(self) -> Path | None:
        """A server has its own. With a database, MLflow would put artifacts wherever it was first run."""
        return None if self.is_server else (self.file or _DEFAULT_FILE.absolute()).parent / ".mlflow-artifacts"

    @property
    def front_page(self) -> str | None:
        """Where a browser finds the UI. A cluster may know its server by a name that works nowhere else."""
        is_own = self.uri == os.environ.get("MLFLOW_TRACKING_URI")
        address = (is_own and os.environ.get("HARDMAX_MLFLOW_URL")) or self.uri
        return re.sub("://.*@", "://", address).rstrip("/") + "/" if address.startswith("http") else None

    def redact(self, text: str) -> str:
        return redact(text, self.uri)

    def gather_statistics(self) -> None:
        """Without them, SQLite sorts runs in quadratic time. Those of a small store would mislead it later."""
        if self.file:
            with suppress(sqlite3.Error), closing(sqlite3.connect(self.file)) as database:
                if database.execute("SELECT count(*) FROM runs").fetchone()[0] >= MANY_RUNS:
                    database.executescript("PRAGMA analysis_limit = 400; ANALYZE")

    def client(self) -> "MlflowClient":
        guard()
        from mlflow import MlflowClient

        for name in ("mlflow", "alembic"):
            logging.getLogger(name).setLevel(logging.CRITICAL)  # they log, with tracebacks, what they then raise
        if not (self.file or self.is_server):
            from sqlalchemy import NullPool, create_engine

            # MLflow would try a database that refuses it for 100 seconds before it gives the reason.
            create_engine(self.uri, poolclass=NullPool).connect().close()
        if self.file and _is_missing(self.file):
            _create(self.file)
        client = MlflowClient(self.uri, registry_uri=self.uri)
        if self.file:  # MLflow keeps its connections for good, even to a file that has been deleted
            client._tracking_client.store.engine.dispose()
        return client


def _is_missing(file: Path) -> bool:
    """SQLite leaves an empty file wherever it finds none."""
    return not file.exists() or not file.stat().st_size


def _create(file: Path) -> None:
    """MLflow takes seconds to make its tables, and can never open a store in which that was cut short."""
    from mlflow import MlflowClient

    file.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".mlflow-", dir=file.parent) as folder:
        draft = Path(folder, "mlflow.db")
        MlflowClient(f"{SQLITE}{draft}").search_experiments()
        with FileLock(file.with_name(f".{file.name}.lock")):
            if _is_missing(file):  # another study may have been quicker
                draft.replace(file)
