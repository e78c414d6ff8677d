"""Private. Running a study from start to report. It prints nothing: its caller gets typed events and typed errors."""

from pipeline.driver._destination import members_of
from pipeline.driver._logs import logging_to
from pipeline.driver._reports import Report, report_on, write_findings
from pipeline.driver._running import Request, describe_os_error, run_suite

__all__ = [
    "Report",
    "Request",
    "describe_os_error",
    "logging_to",
    "members_of",
    "report_on",
    "run_suite",
    "write_findings",
]
