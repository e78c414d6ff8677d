import os
import re
from urllib.parse import unquote

_VARIABLES = ("RAY_AUTH_TOKEN", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "PGPASSWORD")


def redact(text: str, *addresses: str) -> str:
    """The text without the passwords in these addresses, and without the environment's."""
    secrets = {os.environ.get(name, "") for name in _VARIABLES}
    for address in addresses:
        in_front = re.findall(r"://[^:/]*:(.+)@", address) or re.findall(r"https?://([^:/]+)@", address)
        for secret in in_front + re.findall(r"[?&]\w*(?:password|pwd|token)=([^&]+)", address, re.IGNORECASE):
            secrets |= {secret, unquote(secret)}
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
