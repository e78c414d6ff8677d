"""Private. The report: one HTML file that needs no network and no JavaScript, with its figures and tables as files."""

import os

from pipeline.core import cache_variables

os.environ.update(cache_variables())  # before Matplotlib is imported

from pipeline.report._files import write_report, write_side_by_side
from pipeline.report._findings import Findings, Lineup
from pipeline.report._plots import calibration_plot
from pipeline.report._tables import errors_side_by_side

__all__ = ["Findings", "Lineup", "calibration_plot", "errors_side_by_side", "write_report", "write_side_by_side"]
