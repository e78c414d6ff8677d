"""Logging a study's files and its winner, which go to MLflow's artifact store and not to its database."""

import os
from importlib import import_module, invalidate_caches
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.core import environment
from pipeline.tracking._frame import for_the_frame
from pipeline.tracking._runs import Runs
from pipeline.tracking._winner import log_winner

_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_SECONDS_FOR_A_FILE = 600  # a server answers only once it has passed the file on

# By the scheme of an artifact store: the module that MLflow imports for it, and what installs that.
_CLIENTS = {
    **dict.fromkeys(("s3", "r2", "b2"), ("boto3", "pip install boto3, or pip install '.[s3]' in hardmax's folder")),
    "gs": ("google.cloud.storage", "pip install google-cloud-storage"),
    "wasbs": ("azure.storage.blob", "pip install azure-storage-blob azure-identity"),
    "abfss": ("azure.storage.filedatalake", "pip install azure-storage-file-datalake azure-identity"),
    "sftp": ("pysftp", "pip install pysftp 'paramiko<4'"),
}


def lack_of_package(artifact_uri: str) -> str:
    """What this artifact store needs, and how to install it. Empty if nothing is lacking."""
    if (scheme := artifact_uri.partition(":")[0]) not in _CLIENTS:
        return ""
    module, command = _CLIENTS[scheme]
    invalidate_caches()  # it may have been installed since the last look
    try:
        import_module(module)
    except ImportError:
        return f"its artifacts are on {scheme}://, which needs {module}. Run {command}"
    return ""


def upload(runs: Runs, paths: list[Path], winner: Path | None) -> str | None:
    """Gives the winner's URI. Each path is taken off the list when it is there, so a second call goes on from it."""
    with environment({_TIMEOUT: str(max(int(os.environ[_TIMEOUT]), _SECONDS_FOR_A_FILE))}):
        while paths:
            if (path := paths[0]).is_dir():
                runs.client.log_artifacts(runs.root, str(path), path.name)
            elif path.name == "report.html" and path.exists():
                _upload_report(runs, path)
            elif path.exists():
                runs.client.log_artifact(runs.root, str(path))
            del paths[0]
        if not winner:
            return None
        runs.descriptions.model_id = log_winner(runs, winner)
    runs.describe()
    return f"models:/{runs.descriptions.model_id}"


def _upload_report(runs: Runs, report: Path) -> None:
    with TemporaryDirectory(prefix="hardmax-") as scratch:
        (copy := Path(scratch, report.name)).write_bytes(for_the_frame(report, runs.descriptions.links, runs.root))
        runs.client.log_artifact(runs.root, str(copy))
    runs.descriptions.has_report = True
    runs.describe()
