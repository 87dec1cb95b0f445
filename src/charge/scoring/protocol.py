"""The settings of a scoring, and the id that names those which change a number."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from charge.errors import ChargeError

# Raise this with any change that moves a score beyond its tolerance.
PROTOCOL_VERSION = 1

METRIC_KEYS = {
    "psnr": ("psnr", "psnr_d", "psnr_s"),
    "ssim": ("ssim", "ssim_d"),
    "lpips": ("lpips", "lpips_d"),
    "fov_overlap": ("fov_overlap",),
    "psnr_seen": ("psnr_seen", "seen_share"),
    "flicker": ("flicker",),
    "depth_error": ("depth_error",),
}
METRICS = ("psnr", "ssim", "lpips", "fov_overlap")  # the paper's, which are scored by default
SSIM_VARIANTS = ("standard", "zero-padded")
LPIPS_VARIANTS = ("vgg", "vgg-unscaled", "alex")


@dataclass(frozen=True)
class Settings:
    metrics: tuple[str, ...]
    ssim: str
    lpips: str

    @classmethod
    def checked(cls, metrics: str | Iterable[str], ssim: str, lpips: str) -> "Settings":
        names = parse_names(metrics, tuple(METRIC_KEYS), "metric")
        if not names:
            raise ChargeError(f"No metric is named. Choose from: {', '.join(METRIC_KEYS)}.")
        require_choice(ssim, SSIM_VARIANTS, "SSIM variant")
        require_choice(lpips, LPIPS_VARIANTS, "LPIPS variant")
        return cls(names, ssim, lpips)

    def protocol_id(self, downscale: int) -> str:
        """The choice of metrics is not part of it, since leaving one out changes no other."""
        digest = hashlib.sha256(f"{PROTOCOL_VERSION} {downscale} {self.ssim} {self.lpips}".encode())
        return f"charge-{PROTOCOL_VERSION}-{digest.hexdigest()[:8]}"


def require_choice(name: str, choices: Iterable[str], what: str) -> None:
    if name not in choices:
        raise ChargeError(f"There is no {what} {name!r}. Choose from: {', '.join(choices)}.")


def parse_names(names: str | Iterable[str], choices: tuple[str, ...], what: str) -> tuple[str, ...]:
    """A list, or text with commas, as distinct choices in their standard order."""
    given = [name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)]
    for name in filter(None, given):
        require_choice(name, choices, what)
    return tuple(choice for choice in choices if choice in given)
