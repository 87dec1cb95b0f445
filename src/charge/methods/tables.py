"""Reading rows of a table of nodes for every Gaussian, which SC-GS and MoSca both do at each step."""

from torch import Tensor
from torch.nn.functional import embedding_bag


def gathered(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, with a backward pass that is fast and, on a CPU, repeatable."""
    return table.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def blended(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """(N, C) the weighted sums of (N, K) rows of a table."""
    return embedding_bag(rows, table, per_sample_weights=weights, mode="sum")
