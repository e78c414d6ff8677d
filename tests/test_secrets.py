import pytest

from pipeline.core import redact


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("postgresql://me:s3cret@db/runs", "postgresql://me:***@db/runs"),
        ("postgresql://me:s3/c@ret@db/runs", "postgresql://me:***@db/runs"),
        ("postgresql://db/runs?user=me&password=s3cret&x=1", "postgresql://db/runs?user=me&password=***&x=1"),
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
