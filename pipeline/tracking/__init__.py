"""Private. MLflow as a mirror of the study's folder, and the server that shows it."""

from pipeline.tracking._messages import Ending
from pipeline.tracking._mirror import Mirror
from pipeline.tracking._own_store import remember_store, store_for
from pipeline.tracking._server import serve
from pipeline.tracking._store import Store

__all__ = ["Ending", "Mirror", "Store", "remember_store", "serve", "store_for"]
