"""How many pictures each page gets. A large report shows fewer, so that its time and size stay bounded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from charge.report.site.selection import shown_runs
from charge.report.site.sources import renders_folder
from charge.report.site.standings import Block

_BUDGET_PIXELS = 2.6e9  # decoded: about 1,500 of the release's images
_LEAST_COST_PIXELS = 1e5  # of one image, however small


@dataclass(frozen=True)
class Detail:
    views: int
    video_frames: int

    @property
    def images(self) -> int:
        """Of each method."""
        return self.views + self.video_frames


FULL = Detail(views=12, video_frames=48)
_LEAST = Detail(views=2, video_frames=0)
_STEPS_UP = Detail(2, 12), Detail(4, 24), FULL


def plan_details(blocks: Sequence[Block]) -> dict[Block, Detail]:
    """Every scene gets the least. Then each step is given to as many as it can be, first scenes first."""
    costs = {block: _pixels_a_view(block) for block in sorted(blocks, key=lambda block: block.scenes)}
    details = dict.fromkeys(blocks, _LEAST)
    left = max(_BUDGET_PIXELS - _LEAST.images * sum(costs.values()), 0)
    for step in _STEPS_UP:
        for block, cost in costs.items():
            if (more := cost * (step.images - details[block].images)) <= left:
                details[block], left = step, left - more
    return details


def _pixels_a_view(block: Block) -> float:
    """Of every render that is still there, and of the truth."""
    renders = sum(renders_folder(run) is not None for run in shown_runs(block))
    protocol = block.runs[0].result.protocol
    pixels = max(map(math.prod, protocol.image_sizes)) * protocol.downscale**2
    return (renders + 1) * max(pixels, _LEAST_COST_PIXELS) if renders else 0
