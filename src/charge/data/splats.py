"""Gaussians as NumPy arrays, and the PLY file of 3D Gaussian Splatting, which viewers and other code read."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from scipy.special import expit, logit

from charge.data.files import write_atomically
from charge.data.ply import encode_ply, map_vertices
from charge.errors import ChargeError

_TERMS = 1, 4, 9, 16, 25
_USUAL_TERMS = 16  # the original loader accepts no other number
_OPACITY_SLACK = 0.01  # for half precision


@dataclass(frozen=True, eq=False)
class Splats:
    """N Gaussians, after activation."""

    means: np.ndarray  # (N, 3), in the world
    quaternions: np.ndarray  # (N, 4), wxyz, of any length but zero
    scales: np.ndarray  # (N, 3) standard deviations
    opacities: np.ndarray  # (N,), from 0 to 1
    harmonics: np.ndarray  # (N, 1 | 4 | 9 | 16 | 25, 3), in the order and signs of 3DGS files

    def __post_init__(self) -> None:
        count = len(self.means)
        shapes: list[list[tuple[int, ...]]] = [[(3,)], [(4,)], [(3,)], [()], [(terms, 3) for terms in _TERMS]]
        for field, rows in zip(fields(self), shapes, strict=True):
            shape, allowed = np.shape(getattr(self, field.name)), [(count, *row) for row in rows]
            if shape not in allowed:
                raise ChargeError(
                    f"The Gaussians' {field.name} have the shape {tuple(shape)}. "
                    f"Give {' or '.join(map(str, allowed))}."
                )

    def __len__(self) -> int:
        return len(self.means)

    @classmethod
    def none(cls) -> "Splats":
        return cls(*(np.empty((0, *row), np.float32) for row in [(3,), (4,), (3,), (), (1, 3)]))

    def select(self, rows: np.ndarray) -> "Splats":
        return Splats(*(getattr(self, field.name)[rows] for field in fields(self)))

    def is_valid(self) -> np.ndarray:
        finite = [np.isfinite(a).all(axis=tuple(range(1, a.ndim))) for a in vars(self).values()]
        return np.logical_and.reduce([*finite, np.linalg.norm(self.quaternions, axis=1) > 0])

    def require_activated(self, source: object) -> None:
        """Logits and logarithms would be clipped and drawn, and look like the model's fault."""
        opacities = self.opacities[np.isfinite(self.opacities)]
        if (np.abs(opacities - 0.5) > 0.5 + _OPACITY_SLACK).any():
            raise ChargeError(f"{source} has opacities outside 0 to 1. Give them after their sigmoid.")
        if 2 * np.count_nonzero(self.scales < 0) > self.scales.size:
            raise ChargeError(f"{source} has mostly negative scales. Give lengths, not their logarithms.")


def write_splats(path: Path, splats: Splats, comments: list[str] | None = None) -> None:
    given = splats.harmonics.shape[1]
    terms = max(given, _USUAL_TERMS)
    rest = np.pad(splats.harmonics[:, 1:], ((0, 0), (0, terms - given), (0, 0)))
    with np.errstate(invalid="ignore"):
        table = [
            splats.means,
            np.zeros_like(splats.means),
            splats.harmonics[:, 0],
            rest.mT.reshape(len(splats), 3 * (terms - 1)),
            logit(splats.opacities.astype(float).clip(1e-7, 1 - 1e-7))[:, None],
            np.log(np.abs(splats.scales.astype(float)).clip(1e-30)),
            splats.quaternions / np.linalg.norm(splats.quaternions, axis=1, keepdims=True),
        ]
    names = [name for group in _columns(terms) for name in group]
    names[3:3] = "nx", "ny", "nz"
    rows = unstructured_to_structured(np.concatenate(table, axis=1, dtype=np.float32), names=names)
    write_atomically(path, encode_ply(rows, comments or ()))


def read_splats(path: Path) -> Splats:
    means, colours, logits, log_scales, quaternions = (
        np.array(structured_to_unstructured(group, np.float32)) for group in map_columns(path)
    )
    rest = colours[:, 3:].reshape(len(means), 3, colours.shape[1] // 3 - 1).mT
    harmonics = np.concatenate([colours[:, None, :3], rest], axis=1)
    with np.errstate(over="ignore"):
        return Splats(means, quaternions, np.exp(log_scales), expit(logits[:, 0]), harmonics)


def map_columns(path: Path) -> list[np.ndarray]:
    """Checks the file. Of a binary one, that reads only the header."""
    try:
        rows = map_vertices(path)
        rest = sum(name.startswith("f_rest_") for name in rows.dtype.names or ())
        if (terms := 1 + rest // 3) not in _TERMS or rest % 3:
            raise ValueError(f"{rest} f_rest properties are not harmonics of degree 0 to 4")
        return [rows[names] for names in _columns(terms)]
    except (KeyError, ValueError) as error:
        raise ChargeError(f"{path} is not a PLY file of Gaussians ({error}). Export it again.") from None


def is_whole_ply(path: Path) -> bool:
    try:
        map_columns(path)
    except ChargeError:
        return False
    return True


def _columns(terms: int) -> list[list[str]]:
    def numbered(prefix: str, count: int) -> list[str]:
        return [f"{prefix}_{index}" for index in range(count)]

    colours = numbered("f_dc", 3) + numbered("f_rest", 3 * (terms - 1))
    return [["x", "y", "z"], colours, ["opacity"], numbered("scale", 3), numbered("rot", 4)]
