"""The PLY file of 3D Gaussian Splatting, which viewers and other code read."""

import io
from pathlib import Path

import numpy as np
import torch
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from plyfile import PlyData, PlyElement, PlyParseError

from charge.data.files import write_atomically
from charge.errors import ChargeError
from charge.splat.conventions import MIN_ALPHA
from charge.splat.gaussians import Gaussians

_TERMS = 16  # the original loader accepts no other number


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{index}" for index in range(count)]


def _columns(terms: int) -> dict[str, list[str]]:
    return {
        "means": ["x", "y", "z"],
        "harmonics": _numbered("f_dc", 3) + _numbered("f_rest", 3 * (terms - 1)),
        "opacities": ["opacity"],
        "scales": _numbered("scale", 3),
        "quaternions": _numbered("rot", 4),
    }


def write_ply(path: Path, gaussians: Gaussians, comments: list[str] | None = None) -> None:
    """Gaussians that are too faint to draw are left out."""
    shown = gaussians.opacities >= MIN_ALPHA
    g = {name: tensor.detach()[shown].cpu().double() for name, tensor in gaussians.tensors().items()}
    harmonics = torch.nn.functional.pad(g["harmonics"], (0, 0, 0, _TERMS - g["harmonics"].shape[1]))
    table = [
        g["means"],
        torch.zeros_like(g["means"]),
        harmonics[:, 0],
        harmonics[:, 1:].mT.flatten(1),
        g["opacities"].logit(1e-7)[:, None],
        g["scales"].abs().clamp_min(1e-30).log(),
        torch.nn.functional.normalize(g["quaternions"]),
    ]
    names = [name for group in _columns(_TERMS).values() for name in group]
    names[3:3] = "nx", "ny", "nz"
    rows = unstructured_to_structured(torch.cat(table, dim=1).float().numpy(), names=names)
    file = io.BytesIO()
    PlyData([PlyElement.describe(rows, "vertex")], byte_order="<", comments=comments or []).write(file)
    write_atomically(path, file.getvalue())


def read_ply(path: Path | str) -> Gaussians:
    try:
        rows = PlyData.read(path)["vertex"].data
        terms = 1 + sum(name.startswith("f_rest_") for name in rows.dtype.names) // 3
        raw = {
            name: torch.tensor(structured_to_unstructured(rows[columns], np.float32))
            for name, columns in _columns(terms).items()
        }
        colours = raw["harmonics"]
        return Gaussians(
            raw["means"],
            raw["quaternions"],
            raw["scales"].exp(),
            raw["opacities"][:, 0].sigmoid(),
            torch.cat([colours[:, None, :3], colours[:, 3:].unflatten(1, (3, terms - 1)).mT], dim=1),
        )
    except (PlyParseError, KeyError, ValueError) as error:
        raise ChargeError(f"{path} is not a PLY file of Gaussians ({error}). Export it again.") from None
