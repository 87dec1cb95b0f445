"""MoSca's settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta

from charge.data.view import View
from charge.errors import ChargeError
from charge.methods.mosca.model import ScaffoldModel
from charge.methods.mosca.pretrained import DepthNetwork, Tracker
from charge.methods.mosca.priors import VideoMatcher
from charge.methods.splatting import QUICK_MONO, Splatting
from charge.splat.model import Model
from charge.splat.settings import Count, Degree, Rate, Share, Step, Weight


@dataclass(kw_only=True)
class Mosca(Splatting):
    """The defaults follow the settings for DyCheck."""

    model_type: ClassVar[type[Model]] = ScaffoldModel

    steps: Count = 8000
    initial_points: Count = 30_000
    degree: Degree = 0
    ssim_weight: Share = 0.03
    random_background: bool = True
    densify_until: Step = 6000
    densify_every: Count = 300
    prune_opacity: Share = 0.01
    reset_every: Step = 1000

    priors: Literal["pretrained", "classical"] = "pretrained"
    depth_model: str = "depth-anything/Depth-Anything-V2-Small-hf"
    track_model: str = "google/tapnet"
    prior_pixels: Annotated[int, Meta(ge=1000)] = 110_000
    tracks: Annotated[int, Meta(ge=100, le=10**6)] = 24_000
    node_spacing: Rate = 0.02  # of the scene's near depth
    max_nodes: Count = 4096
    neighbours: Annotated[int, Meta(ge=2, le=64)] = 16
    birth_frames: Step = 0  # 0 for all
    dynamic_points: Count = 30_000
    geometry_steps: Step = 1500
    geometry_rate: Rate = 0.01
    geometry_smoothness: Weight = 0.3
    depth_weight: Weight = 0.03
    track_weight: Weight = 5.0
    tracks_every: Count = 3
    rigidity: Weight = 1.3
    smoothness: Weight = 0.65
    correction_weight: Weight = 0.1
    corrections_from: Step = 6000
    node_rate: Rate = 7e-4
    final_node_rate: Rate = 4e-6
    skinning_rate: Rate = 3e-3

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "quick": QUICK_MONO
        | {
            "priors": "classical",
            "ssim_weight": 0.2,
            "random_background": False,
            "prior_pixels": 7000,
            "tracks": 16_000,
            "node_spacing": 0.03,
            "max_nodes": 300,
            "neighbours": 8,
            "birth_frames": 16,
            "dynamic_points": 5000,
            "geometry_steps": 300,
            "geometry_rate": 0.003,
            "track_weight": 1.0,
            "tracks_every": 4,
            "regularise_every": 2,
            "corrections_from": 1500,
            "final_node_rate": 3e-4,
            "densify_every": 100,
        },
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self._matcher: VideoMatcher | None = None

    def matcher_of(self, views: Sequence[View]) -> VideoMatcher:
        if self._matcher is None or self._matcher.views is not views:
            self._matcher = VideoMatcher(views, self.initial_points, self.seed)
        return self._matcher

    def networks(self) -> tuple[Tracker | None, DepthNetwork | None]:
        if self.priors == "classical":
            return None, None
        return Tracker(self.track_model, self._device), DepthNetwork(self.depth_model, self._device)

    def fit(self, train: Sequence[View]) -> None:
        if len({view.camera_name for view in train}) > 1 or len(train) < 3:
            raise ChargeError("mosca needs one video of at least three frames. Choose a Mono task.")
        super().fit(train)
