"""How each score is headed, rounded and ranked."""

from collections.abc import Iterable
from dataclasses import dataclass

from charge.scoring.extras import EXTRAS


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    decimals: int
    better: int  # 1 if higher is better, -1 if lower, 0 for what describes the task and is not ranked
    unit: str = ""
    family: str = ""  # the heading above several columns

    @property
    def title(self) -> str:
        """A name that stands alone."""
        return f"{self.family} {self.heading}" if self.family.startswith("NVS") else self.heading

    @property
    def arrow(self) -> str:
        return {1: "↑", -1: "↓", 0: ""}[self.better]

    def text(self, value: float) -> str:
        return f"{value:.{self.decimals}f}"


def _novel_views(prefix: str, family: str) -> list[Column]:
    return [
        Column(f"{prefix}_psnr", "PSNR", 2, 1, "dB", family),
        Column(f"{prefix}_ssim", "SSIM", 4, 1, "", family),
        Column(f"{prefix}_lpips", "LPIPS", 4, -1, "", family),
    ]


_KNOWN = {
    column.key: column
    for column in [
        Column("psnr", "PSNR", 2, 1, "dB"),
        Column("psnr_d", "PSNR-D", 2, 1, "dB"),
        Column("psnr_s", "PSNR-S", 2, 1, "dB"),
        Column("psnr_covisible", "mPSNR", 2, 1, "dB"),
        Column("ssim", "SSIM", 4, 1),
        Column("ssim_d", "SSIM-D", 4, 1),
        Column("lpips", "LPIPS", 4, -1),
        Column("lpips_d", "LPIPS-D", 4, -1),
        Column("fov_overlap", "Overlap", 3, 0),
        *(Column(*key) for extra in EXTRAS.values() for key in extra.keys),
        *(Column(f"auc_{limit}", f"AUC@{limit}", 4, 1, "", "Pose") for limit in (5, 15, 30)),
        Column("abs_rel", "AbsRel", 4, -1, "", "Depth"),
        Column("delta_1_25", "δ<1.25", 4, 1, "", "Depth"),
        *_novel_views("nvs_umeyama", "NVS"),
        *_novel_views("nvs_targets", "NVS†"),
    ]
}


def column(key: str) -> Column:
    """A key from a later version is shown under its own name, and is not ranked."""
    return _KNOWN.get(key) or Column(key, key, 4, 0)


def columns(keys: Iterable[str]) -> list[Column]:
    """In the paper's order."""
    wanted = set(keys)
    return [column(key) for key in [*_KNOWN, *sorted(wanted - _KNOWN.keys())] if key in wanted]
