"""`3dgs`: 3D Gaussian Splatting (Kerbl et al., 2023). One static model of all frames, as the control."""

from dataclasses import dataclass
from typing import Any, ClassVar

from charge.methods.splatting import QUICK, QUICK_MONO, QUICK_SPARSE, Splatting


@dataclass(kw_only=True)
class StaticGaussians(Splatting):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "quick/sparse": QUICK_SPARSE,
        "quick": QUICK,
        "quick/mono": QUICK_MONO,
    }
