"""From depth maps of one scene to points that cover every pixel of them once."""

from collections.abc import Sequence

import numpy as np

from charge.splat.initial.depth_maps import DepthMap


def cross_check(maps: Sequence[DepthMap]) -> None:
    """Trust only the matches that other maps confirm."""
    confirmed = []
    for own in maps:
        points = own.points()
        verdicts = (other.compare(points) for other in maps if other is not own)
        votes = sum(trusted & (np.abs(lead) < 1) for lead, trusted in verdicts)
        confirmed.append(own.trusted & (votes >= min(len(maps) // 2, 2)))
    for own, trusted in zip(maps, confirmed, strict=True):
        own.trusted = trusted


def fill_holes(depth_map: DepthMap) -> None:
    """What has no match is mostly hidden from other views, so it takes its farther neighbour's depth."""
    values, trusted = depth_map.inverse_depth, depth_map.trusted
    across, upright = _farther_neighbour(values, trusted), _farther_neighbour(values.T, trusted.T).T
    depth_map.inverse_depth = np.nan_to_num(np.where(np.isnan(across), upright, across))


def _farther_neighbour(inverse_depth: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """Of the closest trusted values on either side in each row. NaN in a row without any."""
    known, columns = np.where(trusted, inverse_depth, np.nan), np.arange(trusted.shape[1])
    left = np.maximum.accumulate(np.where(trusted, columns, 0), axis=1)
    right = np.minimum.accumulate(np.where(trusted, columns, columns[-1])[:, ::-1], axis=1)[:, ::-1]
    return np.fmin(np.take_along_axis(known, left, 1), np.take_along_axis(known, right, 1))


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
