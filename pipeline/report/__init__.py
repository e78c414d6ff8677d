"""Private. The report: one HTML file that needs no network and no JavaScript."""

from pipeline.report._page import render_report

__all__ = ["render_report"]
