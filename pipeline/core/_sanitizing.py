"""Making text safe to show: without passwords, and with nothing in a user's words run or typeset."""

import os
import re
from urllib.parse import unquote

_VARIABLES = ("RAY_AUTH_TOKEN", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "PGPASSWORD")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Verbatim(str):
    """A user's words, in which nothing is to be typeset as notation."""


def redact(text: str, *addresses: str) -> str:
    """The text without the passwords in these addresses, and without the environment's."""
    secrets = {os.environ.get(name, "") for name in _VARIABLES}
    for address in addresses:
        in_front = re.findall(r"://[^:/]*(:)(.+)(@)", address) or re.findall(r"https?:(//)([^:/]+)(@)", address)
        in_query = re.findall(r"([?&]\w*(?:password|pwd|token)=)([^&]+)()", address, re.IGNORECASE)
        for before, secret, after in in_front + in_query:
            text = text.replace(before + secret + after, f"{before}***{after}")
            if address.count(secret) == 1:  # stars in place of the user's name too would give it away
                secrets |= {secret, unquote(secret)}
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def inert(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run it as a formula. A number such as -1 is harmless."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text) else text


def printable(line: str) -> str:
    """A control character in a name or a note would be a command to the terminal."""
    return "".join(one if one.isprintable() else "?" for one in line)
