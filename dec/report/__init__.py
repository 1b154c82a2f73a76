"""Judging models: a run on one HTML page, and several models side by side."""

from dec.report.page import refresh_report, write_report

__all__ = ["refresh_report", "write_report"]
