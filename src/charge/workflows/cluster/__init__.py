"""Running jobs on Dask: on this machine, on an existing cluster, or through SLURM."""

from charge.workflows.cluster.rendering import render_on_cluster
from charge.workflows.cluster.scoring import score_on_cluster

__all__ = ["render_on_cluster", "score_on_cluster"]
