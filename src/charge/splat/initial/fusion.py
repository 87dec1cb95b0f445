"""From depth maps of one scene to points that cover every pixel of them once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from charge.splat.initial.depth_maps import DepthMap
from charge.splat.initial.movers import Stage


def cross_check(maps: Sequence[DepthMap], least_votes: int) -> None:
    """Trust only the matches that other maps confirm."""
    confirmed = []
    for own in maps:
        points = own.points()
        verdicts = (other.compare(points) for other in maps if other is not own)
        votes = sum(trusted & (np.abs(lead) < 1) for lead, trusted in verdicts)
        confirmed.append(own.trusted & (votes >= least_votes))
    for own, trusted in zip(maps, confirmed, strict=True):
        own.trusted = trusted


def fill_holes(own: DepthMap, stage: Stage, repaint: np.ndarray | bool = False) -> DepthMap:
    """What has no match is mostly hidden from other views, so it takes its farther neighbour's depth.

    Pixels to `repaint` show something in front of that, and take the neighbour's colour too.
    """
    cells = np.arange(own.trusted.size).reshape(own.trusted.shape)
    known = np.append(np.where(own.trusted, own.inverse_depth, np.inf), np.inf)
    across, upright = (
        _farther_neighbour(cells, own.trusted, known),
        _farther_neighbour(cells.T, own.trusted.T, known).T,
    )
    sources = np.where(across < 0, upright, across)
    colours = own.colours.reshape(-1, 3)[np.where(repaint & (sources >= 0), sources, cells)]
    inverse_depth = np.nan_to_num(known[sources], posinf=0)
    if stage.ground_z is not None:  # Where a row's matches end, the ground or the sky is the safest guess.
        between = own.trusted.cumsum(axis=1).astype(bool) & own.trusted[:, ::-1].cumsum(axis=1)[
            :, ::-1
        ].astype(bool)
        ground = stage.ground_on_grid(own.picture)
        inverse_depth = np.where(between, inverse_depth, np.minimum(inverse_depth, ground))
    return replace(own, inverse_depth=inverse_depth, colours=colours)


def _farther_neighbour(cells: np.ndarray, trusted: np.ndarray, inverse_depth: np.ndarray) -> np.ndarray:
    """The farther of the closest trusted cells on either side in each row, or -1 in a row without any."""
    cells, columns = np.where(trusted, cells, -1), np.arange(trusted.shape[1])
    left = np.maximum.accumulate(np.where(trusted, columns, 0), axis=1)
    right = np.minimum.accumulate(np.where(trusted, columns, columns[-1])[:, ::-1], axis=1)[:, ::-1]
    left, right = np.take_along_axis(cells, left, 1), np.take_along_axis(cells, right, 1)
    # Beyond the border, the row's own background stands in: the one neighbour may be something in front.
    ranks = np.argsort(inverse_depth[cells], axis=1, kind="stable")
    typical = np.take_along_axis(
        cells, np.take_along_axis(ranks, trusted.sum(axis=1, keepdims=True) // 4, 1), 1
    )
    left, right = np.where(left < 0, typical, left), np.where(right < 0, typical, right)
    return np.where(inverse_depth[left] <= inverse_depth[right], left, right)


def first_sightings(maps: Sequence[DepthMap]) -> list[np.ndarray]:
    """Each map's pixels whose point no earlier map holds, without guesses that another map sees through."""
    kept = []
    for index, own in enumerate(maps):
        points, keep = own.points(), own.wanted.copy()
        for other_index, other in enumerate(maps):
            if other is not own:
                lead, trusted = other.compare(points)
                repeated = (np.abs(lead) < 1) & (other_index < index)
                keep &= np.where(own.trusted, ~(repeated & trusted), ~(repeated | (trusted & (lead > -1))))
        kept.append(keep)
    return kept
