"""The static protocols, as every choice that changes a number."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from charge.errors import ChargeError
from charge.scoring.protocol import require_choice

# Raise this with any change that moves a score beyond its tolerance.
STATIC_PROTOCOL_VERSION = 1
VIEW_METRICS = "psnr", "ssim", "lpips"
FARTHEST_M = 20.0
_FRAME_STEP, _FIFTHS = 20, 5
_REDUCED_WIDTH_PX, _PATCH_PX = 518, 14


@dataclass(frozen=True)
class Rules:
    instants: Literal["every 20th", "five"] = "every 20th"
    extra_auc_bins: int = 1  # AUC@τ has τ bins, and this many more
    pair: Literal["j from i", "i from j"] = "j from i"
    resolution: Literal["true", "518 wide"] = "true"
    far_depth: Literal["masked", "clamped"] = "masked"
    depth_fit: Literal["exact", "BFGS"] = "exact"
    depth_mean: Literal["of pixels", "of views"] = "of pixels"
    least_depth_m: float | None = None
    targets_alignment: Literal["Umeyama", "signed mean"] = "Umeyama"
    targets_K: Literal["second pass", "first pass"] = "second pass"
    background: float = 0.0
    images: Literal["8-bit", "float"] = "8-bit"  # with floats, SSIM takes the sample covariance
    lpips: str = "vgg"

    def positions(self, frames: int) -> list[int]:
        """Those of the instants, among so many frames."""
        if self.instants == "five" and frames >= _FIFTHS:
            return [(fifth + 1) * (frames // _FIFTHS) - 1 for fifth in range(_FIFTHS)]
        return list(range(_FRAME_STEP - 1, frames, _FRAME_STEP)) or [frames // 2]

    def frames_among(self, stored: Sequence[int], chosen: Sequence[int], scene: object) -> list[int]:
        """The ids of the instants of all `stored` frames that are among the `chosen` ones."""
        positions = self.positions(len(stored))
        if frames := sorted({stored[position] for position in positions} & set(chosen)):
            return frames
        raise ChargeError(
            f"--frames selects no instant of the static benchmark. In {scene} they are at the "
            f"positions {', '.join(map(str, positions))}: include one."
        )

    def scored_size(self, width: int, height: int) -> tuple[int, int]:
        if self.resolution == "true":
            return width, height
        return _REDUCED_WIDTH_PX, max(round(height * _REDUCED_WIDTH_PX / width / _PATCH_PX), 1) * _PATCH_PX

    def described(self) -> dict[str, Any]:
        """For a result, with the choices that all protocols share."""
        return asdict(self) | {
            "depth_alignment": "L1 scale and shift",
            "depth_alignment_scope": "instant",
            "farthest_depth_m": FARTHEST_M,
        }

    def protocol_id(self, downscale: int) -> str:
        digest = hashlib.sha256(f"{downscale} {sorted(asdict(self).items())}".encode())
        return f"charge-static-{STATIC_PROTOCOL_VERSION}-{digest.hexdigest()[:8]}"


PROTOCOLS = {
    "charge": Rules(),
    "vggt": Rules(extra_auc_bins=0),
    "off-the-grid": Rules(
        instants="five",
        pair="i from j",
        resolution="518 wide",
        far_depth="clamped",
        depth_fit="BFGS",
        depth_mean="of views",
        least_depth_m=1e-5,
        targets_alignment="signed mean",
        targets_K="first pass",
        background=0.5,
        images="float",
    ),
}


def rules_of(protocol: str) -> Rules:
    require_choice(protocol, PROTOCOLS, "static protocol")
    return PROTOCOLS[protocol]
