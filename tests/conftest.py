import os
import secrets

import pytest
from language import save_model

# Ray and MLflow read these when first imported, which a test may do before the product has set them.
os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="disabled:",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    RAY_AUTH_TOKEN=secrets.token_hex(32),
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    HF_HUB_OFFLINE="1",
)
# Tests run two at a time, and Ray's workers would by default yield to the other test.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
# Or a cluster with a HOME of its own would compile the kernels again.
os.environ.setdefault("NUMBA_CACHE_DIR", os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "HARDMAX_HOME", "HARDMAX_MLFLOW_URL"):
    os.environ.pop(name, None)


def pytest_collection_modifyitems(items):
    """The longest files first, so that both processes end together."""
    items.sort(
        key=lambda item: (item.path.name != "test_faults.py", item.path.parent.name not in ("cluster", "driver"))
    )


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("bert"))


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
