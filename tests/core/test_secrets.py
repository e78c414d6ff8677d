import os
from unittest.mock import Mock, patch

import pytest

from pipeline.cli._job_spec import Flags, _store
from pipeline.core import redact


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("postgresql://me:s3cret@db/runs", "postgresql://me:***@db/runs"),
        ("postgresql://me:s3/c@ret@db/runs", "postgresql://me:***@db/runs"),
        ("postgresql://db/runs?user=me&password=s3cret&x=1", "postgresql://db/runs?user=me&password=***&x=1"),
        ("postgresql://mlflow:mlflow@db/mlflow", "postgresql://mlflow:***@db/mlflow"),
        ("https://s3cret@host", "https://***@host"),
        ("--tracking-uri=http://me:s3cret@host:5000", "--tracking-uri=http://me:***@host:5000"),
        ("http://host:5000", "http://host:5000"),
    ],
)
def test_an_address_is_shown_without_its_password(address, shown):
    assert redact(address, address) == shown


def test_so_is_a_message_that_decodes_it_or_repeats_a_token(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "t0ken")
    assert redact("neither a@b nor t0ken will do", "mysql://me:a%40b@db") == "neither *** nor *** will do"


@pytest.mark.parametrize(
    ("flag", "heads", "users", "store", "logs_in", "page"),
    [
        (None, "http://head", "http://user", "http://head", False, "http://public/"),
        (None, "http://head", "http://head", "http://head", True, "http://public/"),
        (None, "", "http://user", "http://user", True, "http://user/"),
        ("http://user", "http://head", "http://user", "http://user", True, "http://user/"),
    ],
)
def test_a_login_goes_only_to_a_server_that_its_user_named(flag, heads, users, store, logs_in, page):
    job_spec = Mock(
        flags=Flags(tracking_uri=flag),
        tracking_environment={"MLFLOW_TRACKING_URI": users, "MLFLOW_TRACKING_TOKEN": "t"},
    )
    with patch.dict(os.environ, MLFLOW_TRACKING_URI=heads, HARDMAX_MLFLOW_URL="http://public"):
        chosen = _store(job_spec)
        assert (chosen.uri, "MLFLOW_TRACKING_TOKEN" in os.environ, chosen.front_page) == (store, logs_in, page)
