"""A study's journal in optuna-dashboard."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest
from servers import free_port, wait_until

from pipeline.study import StudyFolder


@pytest.mark.slow
def test_optuna_dashboard_shows_the_journal_and_leaves_it_alone(tmp_path):
    if not (program := shutil.which("optuna-dashboard", path=Path(sys.executable).parent)):
        pytest.skip("optuna-dashboard is not installed")
    folder, port = (
        StudyFolder(shutil.copytree(Path(__file__).parents[1] / "stored/v3/study", tmp_path / "s")),
        free_port(),
    )
    before = folder.journal.read_bytes()

    def get(path):
        with suppress(ConnectionError):
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", path, headers={"Connection": "close"})
            return json.load(connection.getresponse())

    with subprocess.Popen([program, folder.journal, "--host", "127.0.0.1", "--port", str(port)]) as dashboard:
        try:
            studies = wait_until(lambda: get("/api/studies"))["study_summaries"]
            trials = [trial for study in studies for trial in get(f"/api/studies/{study['study_id']}")["trials"]]
        finally:
            dashboard.terminate()
    keys = [attribute["value"] for trial in trials for attribute in trial["user_attrs"] if attribute["key"] == "key"]
    assert sorted(keys) == sorted(result.key for result in folder.read_results())
    assert folder.journal.read_bytes() == before
