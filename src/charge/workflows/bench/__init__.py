"""A whole study from one suite file: render or download, run, score and report."""

from charge.workflows.bench.command import bench
from charge.workflows.bench.summary import BenchResult, JobStatus

__all__ = ["BenchResult", "JobStatus", "bench"]
