"""The report as one web page that needs nothing else."""

from claimc.reports.html.page import render

__all__ = ["render"]
