"""Runs the pipeline over a table of scans."""

from .batch import Batch, run_batch
from .table import read_cohort

__all__ = ["Batch", "read_cohort", "run_batch"]
