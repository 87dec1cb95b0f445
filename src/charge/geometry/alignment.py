"""The similarity between two estimates of the same cameras."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

# Centres that stray from a line by less than this share of its length say nothing of a turn about it.
_COLLINEAR = 1e-3
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Similarity:
    scale: float
    rotation: np.ndarray  # (3, 3)
    shift: np.ndarray  # (3,)

    def carry(self, world_from_camera: np.ndarray) -> np.ndarray:
        """Poses (..., 4, 4) in the other world. They stay rigid."""
        carried = np.array(world_from_camera, float)
        carried[..., :3, :] = self.rotation @ carried[..., :3, :]
        carried[..., :3, 3] = self.scale * carried[..., :3, 3] + self.shift
        return carried


def is_recovered(world_from_camera: np.ndarray) -> np.ndarray:
    return np.asarray(np.isfinite(world_from_camera).all(axis=(-2, -1)))


def fit_similarity(old: np.ndarray, new: np.ndarray) -> Similarity | None:
    """What best takes the centres of the poses `old` (N, 4, 4) to those of `new` (Umeyama, 1991).

    Poses with NaN are left out. None unless two distinct centres remain on each side.
    """
    both = is_recovered(old) & is_recovered(new)
    old, new = old[both], new[both]
    if not (_has_extent(old[:, :3, 3]) and _has_extent(new[:, :3, 3])):
        return None
    old_mean, new_mean = old[:, :3, 3].mean(axis=0), new[:, :3, 3].mean(axis=0)
    old_offsets, new_offsets = old[:, :3, 3] - old_mean, new[:, :3, 3] - new_mean
    covariance = new_offsets.T @ old_offsets
    u, spreads, vt = np.linalg.svd(covariance)
    rotation = u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt
    if _is_collinear(old_offsets) or _is_collinear(new_offsets) or spreads[1] < _ROUNDING * spreads[0]:
        rotation = _best_turn(u[:, 0], rotation @ old[:, :3, :3], new[:, :3, :3]) @ rotation
    scale = float(np.sum(rotation * covariance) / np.sum(old_offsets**2))
    return Similarity(scale, rotation, new_mean - scale * rotation @ old_mean) if scale > 0 else None


def fit_scale_about_first(old: np.ndarray, new: np.ndarray) -> Similarity | None:
    """The first cameras made one, and the scale that equates the others' mean signed coordinate from there.

    The coordinates can cancel, so the scale can be wild or negative.
    """
    both = is_recovered(old) & is_recovered(new)
    if not both[0]:
        return None
    old_sum, new_sum = (np.sum((p[both, :3, 3] - p[0, :3, 3]) @ p[0, :3, :3]) for p in (old, new))
    if old_sum == 0:
        return None
    scale, rotation = float(new_sum / old_sum), new[0, :3, :3] @ old[0, :3, :3].T
    return Similarity(scale, rotation, new[0, :3, 3] - scale * rotation @ old[0, :3, 3])


def _has_extent(centres: np.ndarray) -> bool:
    return len(centres) > 1 and np.ptp(centres, axis=0).max() > _ROUNDING * np.abs(centres).max()


def _is_collinear(offsets: np.ndarray) -> bool:
    longest, next_longest = np.linalg.svd(offsets, compute_uv=False)[:2]
    return bool(next_longest < _COLLINEAR * longest)


def _best_turn(axis: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The rotation about `axis` that brings the orientations `old` (N, 3, 3) closest to `new`."""
    m = (new @ old.mT).sum(axis=0)
    sine = axis @ [m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1]]
    return Rotation.from_rotvec(axis * np.arctan2(sine, np.trace(m) - axis @ m @ axis)).as_matrix()
