"""Logging a study's files and its winner, which go to MLflow's artifact store and not to its database."""

import os
from pathlib import Path

from pipeline.core import environment
from pipeline.tracking._runs import Runs
from pipeline.tracking._winner import log_winner

_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_SECONDS_FOR_A_FILE = 600  # a server answers only once it has passed the file on


def upload(runs: Runs, paths: list[Path], winner: Path | None) -> str | None:
    """Gives the winner's URI. Each path is taken off the list when it is there, so a second call goes on from it."""
    with environment({_TIMEOUT: str(max(int(os.environ[_TIMEOUT]), _SECONDS_FOR_A_FILE))}):
        while paths:
            if (path := paths[0]).is_dir():
                runs.client.log_artifacts(runs.root, str(path), path.name)
            elif path.exists():
                runs.client.log_artifact(runs.root, str(path))
            del paths[0]
        return f"models:/{log_winner(runs.client, runs.experiment_id, runs.root, winner)}" if winner else None
