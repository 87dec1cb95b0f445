"""The settings of a scoring, and the id that names those which change a number."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from charge.errors import ChargeError
from charge.scoring.extras import EXTRAS

# Raise this with any change that moves a score beyond its tolerance.
PROTOCOL_VERSION = 1

_PAPER_KEYS = {
    "psnr": ("psnr", "psnr_d", "psnr_s", "psnr_covisible"),
    "ssim": ("ssim", "ssim_d"),
    "lpips": ("lpips", "lpips_d"),
    "fov_overlap": ("fov_overlap",),
}
METRICS = tuple(_PAPER_KEYS)  # those that are scored by default
METRIC_KEYS = _PAPER_KEYS | {name: tuple(key.name for key in extra.keys) for name, extra in EXTRAS.items()}
SSIM_VARIANTS = ("standard", "zero-padded")
LPIPS_VARIANTS = ("vgg", "vgg-unscaled", "alex")
_BACKGROUNDS = {"black": "0,0,0", "white": "255,255,255"}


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

    @property
    def judged(self) -> set[str]:
        """What a method must render for these metrics: `rgb`, `depth`, both or neither."""
        compared = (name for name in self.metrics if name != "fov_overlap")
        return {EXTRAS[name].judges if name in EXTRAS else "rgb" for name in compared}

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


def parse_background(background: str | Iterable[int] | None) -> tuple[int, int, int] | None:
    """`black`, `white`, or three levels from 0 to 255, as numbers or as text with commas."""
    if background is None:
        return None
    parts = [background] if isinstance(background, str | int | float) else background
    text = ",".join(map(str, parts)).strip().lower()
    match = re.fullmatch(r"(\d{1,3}), *(\d{1,3}), *(\d{1,3})", _BACKGROUNDS.get(text, text))
    if not match or max(map(int, match.groups())) > 255:
        raise ChargeError(f"--background {text!r} is not black, white or R,G,B with each from 0 to 255.")
    if max(map(int, match.groups())) == 1:  # Most NeRF code means full scale by it.
        raise ChargeError(f"--background {text} is all but black: levels run from 0 to 255. Write 255 for 1.")
    return int(match[1]), int(match[2]), int(match[3])
