"""`dec report`: a run on one HTML page."""

from dec.report.page import refresh_report, write_report

__all__ = ["refresh_report", "write_report"]
