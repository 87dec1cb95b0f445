"""The error of predicted cameras, which no similarity of their world changes."""

import numpy as np
from scipy.spatial.transform import Rotation

from charge.geometry.alignment import is_recovered

# The shares of a length that rounding can explain, in float32 and in float64.
_COINCIDENT, _ROUNDING = 1e-6, 1e-13


def pair_errors_deg(true: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, int]:
    """For each pair i < j of poses (N, 4, 4), the error of `camera_j_from_camera_i`.

    Also how many pairs are predicted at one point. A pose with NaN was not recovered.
    """
    i, j = np.triu_indices(len(true), 1)
    errors = np.full(len(i), 180.0)
    known = is_recovered(predicted[i]) & is_recovered(predicted[j])
    if not known.any():
        return errors, 0
    true_rotations, true_shifts = _relative(true[i[known]], true[j[known]])
    rotations, shifts = _relative(predicted[i[known]], predicted[j[known]])
    rotation_errors = Rotation.from_matrix(true_rotations.mT @ rotations).magnitude()
    across, along = np.linalg.norm(np.cross(true_shifts, shifts), axis=1), np.vecdot(true_shifts, shifts)
    shift_errors = np.where(
        np.maximum(across, np.abs(along)) > 0, np.arctan2(across, np.abs(along)), np.pi / 2
    )
    errors[known] = np.degrees(np.maximum(rotation_errors, shift_errors))
    return errors, int(np.count_nonzero(~shifts.any(axis=1)))


def auc(errors_deg: np.ndarray, limit_deg: int, bins: int) -> float:
    """The share of errors under a threshold, averaged over `bins` equal steps up to the limit."""
    return float(np.mean(errors_deg[:, None] < limit_deg * np.arange(1, bins + 1) / bins))


def _relative(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotations of `second_from_first`, and its translations: zero for cameras at one point."""
    baselines = first[:, :3, 3] - second[:, :3, 3]
    lengths = np.linalg.norm(baselines, axis=1, keepdims=True)
    reaches = np.abs(first[:, :3, 3]).max(axis=1, keepdims=True)
    # Neither a far origin nor one wild camera may bring the others to one point.
    apart = lengths > np.maximum(_COINCIDENT * np.minimum(lengths.max(), reaches), _ROUNDING * reaches)
    second_from_world = second[:, :3, :3].mT
    return second_from_world @ first[:, :3, :3], (second_from_world @ (baselines * apart)[..., None])[..., 0]
