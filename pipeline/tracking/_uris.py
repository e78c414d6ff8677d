"""What is wrong with a tracking URI, found before any training. A message never repeats a password."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from pipeline.core import InputError

SQLITE = "sqlite:///"

_DRIVERS = {"postgresql": "psycopg2", "mysql": "pymysql", "mssql": "pyodbc"}
_PACKAGES = {"psycopg2": "psycopg2-binary", "psycopg": "'psycopg[binary]'", "mysqldb": "mysqlclient"}


def usable(uri: str, origin: str) -> str:
    """With a file's absolute path, or a database's installed driver. `origin` is where the user gave it."""
    if re.match("https?://", uri):
        return uri
    if re.match(r"databricks(-uc)?($|:)", uri, re.IGNORECASE):
        raise InputError(
            f"{origin}: Databricks is not supported; pass --tracking-uri {SQLITE}FOLDER/mlflow.db, "
            "or the http://HOST:PORT of an MLflow server"
        )
    if re.match(f"{SQLITE}.", uri):
        if (file := _absolute(uri.removeprefix(SQLITE))).is_dir():
            raise InputError(f"{origin}: {file} is a folder; name a file in it, such as {SQLITE}{file / 'mlflow.db'}")
        return f"{SQLITE}{file}"
    if re.match(rf"({'|'.join(_DRIVERS)})(\+\w+)?://", uri):
        return _with_driver(uri, origin)
    raise InputError(f"{origin}: MLflow needs a database or a server; write {_meant(uri)}")


def _meant(uri: str) -> str:
    if uri.startswith("postgres://"):
        return "postgresql:// in place of postgres://"
    if uri.startswith("file:"):
        uri = unquote(re.sub("^file:(//(localhost)?)?", "", uri))
    elif re.fullmatch(r"[\w.-]+:\d+/?", uri):
        return f"http://{uri}"
    elif ":" in uri:
        return f"{SQLITE}FOLDER/mlflow.db or http://HOST:PORT"
    path = _absolute(uri)
    return f"{SQLITE}{path if path.suffix in ('.db', '.sqlite') else path / 'mlflow.db'}"


def _with_driver(uri: str, origin: str) -> str:
    """SQLAlchemy's default driver depends on its release: for PostgreSQL, 2.1 went from psycopg2 to psycopg."""
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    scheme, rest = uri.split("://", 1)
    if re.match(r"[^:/]*:[^/]*@[^/]*@", rest):  # the password's end would be taken for the host, and printed
        raise InputError(f"{origin}: write each @ in the password as %40")
    kind, _, named = scheme.partition("+")
    driver = named or _DRIVERS[kind]
    for candidate in (uri, f"{kind}+{driver}://{rest}"):
        try:
            make_url(candidate).get_dialect().import_dbapi()
            return candidate
        except ImportError:
            continue
        except (ArgumentError, ValueError):
            raise InputError(f"{origin}: write {kind}://USER:PASSWORD@HOST:PORT/DATABASE") from None
    package = _PACKAGES.get(driver, driver)
    raise InputError(f"{origin}: the database driver {driver} is not installed; run `pip install {package}`")


def _absolute(path: str) -> Path:
    return Path(os.path.expanduser(path)).absolute()
