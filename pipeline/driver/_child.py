"""The process in which `run_study` runs a study. It reads its arguments from stdin, and writes to stdout what happens.

Both ways, the messages are pickled. They are events, log records, and last any error that ended the study.
"""

import logging
import os
import pickle
import sys
from logging.handlers import QueueHandler
from threading import Lock
from typing import Any

from pipeline.cluster import Cluster
from pipeline.core import INTERRUPTED, InputError, StudyError, insist_on_stopping, one_line, stop_on_signals
from pipeline.driver._logs import logging_to
from pipeline.driver._running import Request, describe_os_error, run_suite
from pipeline.events import Warned
from pipeline.tracking import store_for


class _Parent(QueueHandler):
    def __init__(self) -> None:
        super().__init__(None)  # type: ignore[arg-type]
        self._pipe, self._writing = os.fdopen(os.dup(1), "wb"), Lock()
        os.dup2(2, 1)  # so that nothing that is printed gets among the messages

    def send(self, message: Any) -> None:
        with self._writing:
            self._pipe.write(pickle.dumps(message))
            self._pipe.flush()

    def enqueue(self, record: logging.LogRecord) -> None:
        self.send(record)

    def format(self, record: logging.LogRecord) -> str:
        """The message and any traceback. The parent's handlers add the time and the level as they like."""
        return logging.Formatter().format(record)


def main() -> None:
    parent = _Parent()
    stop_on_signals()
    insist_on_stopping(lambda: None)
    suite, root, tracking_uri, address, workers, retry_failed, samplers = pickle.load(sys.stdin.buffer)
    try:
        with logging_to(parent):
            folders = [root / member for member in suite.configs]
            store = store_for(folders, tracking_uri, lambda text: parent.send(Warned(text)))
            cluster = Cluster(address, workers)
            run_suite(Request(suite, root, store, cluster, retry_failed, samplers=samplers), parent.send)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except (InputError, StudyError) as error:
        parent.send(error)
    except OSError as error:
        parent.send(StudyError(f"{describe_os_error(error, root)}. Finished trials are kept; mend that, then resume."))
    except Exception as error:
        parent.send(StudyError(f"the study was cut short by {one_line(error, 500)}; finished trials are kept"))
        raise
