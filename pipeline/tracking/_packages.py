"""The packages that MLflow imports only when a store needs them, by the modules that they bring."""

_PACKAGES = {
    "psycopg2": "psycopg2-binary",
    "psycopg": "'psycopg[binary]'",
    "mysqldb": "mysqlclient",
    "botocore": "boto3",
    "google": "google-cloud-storage",
    "azure": "azure-storage-blob azure-storage-file-datalake azure-identity",
    "paramiko": "pysftp paramiko",
    "pysftp": "pysftp paramiko",
}


def how_to_install(module: str) -> str:
    top = module.partition(".")[0]
    return f"pip install {_PACKAGES.get(top, top)}"
