"""One camera at one frame, and lazy sequences of them. No file is opened until an array is asked for."""

import math
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, tee
from pathlib import Path
from typing import Any, overload

import numpy as np

from charge.data.layout import frame_name
from charge.data.manifest import Origin
from charge.data.modalities import ALL_MODALITIES, downscale, modality_path
from charge.data.read_ahead import Lookahead, looking_ahead
from charge.data.transforms import Transforms
from charge.errors import ChargeError
from charge.geometry.camera import Camera


@dataclass(frozen=True)
class ViewSource:
    """What the views of one sequence share."""

    root: Path
    fps: float
    is_release: bool
    downscale: int = 1
    imported: Origin | None = None
    permitted: frozenset[str] | None = None  # for a method's training views, all that it may read


class View:
    """Arrays are (H, W[, C]) at the size of `camera`, and are read from disk on every call."""

    def __init__(self, source: ViewSource, transforms: Transforms, row: int) -> None:
        full_camera = transforms.camera(row)
        self.camera_name: str = transforms.camera_names[row]
        self.frame = int(transforms.frames[row])
        stated_s = float(transforms.times_s[row])
        self.time = self.frame / source.fps if math.isnan(stated_s) else stated_s  # seconds
        # 8-bit; None unless an import put the image over a colour.
        self.background = source.imported.background if source.imported else None
        self.camera: Camera = full_camera.downscaled(source.downscale)
        self.stored_size = full_camera.width, full_camera.height  # of its files, before any downscaling
        self._source = source
        self._image_path: str = transforms.image_paths[row]
        self._lookahead: Lookahead | None = None  # while a loop over `Views` is at this view

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lookahead": None}

    def __repr__(self) -> str:
        return f"View({self.camera_name!r}, frame={self.frame})"

    @property
    def name(self) -> str:
        """`<camera>/frame_0416.png`: where this view lies in a folder of renders."""
        return f"{self.camera_name}/{frame_name(self.frame)}"

    @property
    def side_inputs(self) -> frozenset[str]:
        """The true annotations that the user has allowed a method to train on."""
        return (self._source.permitted or frozenset()) - {"rgb"}

    @property
    def depth_has_holes(self) -> bool:
        """Whether this is an imported scene in whose depth NaN means unknown, and is no fault."""
        return bool(self._source.imported and self._source.imported.depth_has_holes)

    def rgb(self) -> np.ndarray:
        """uint8 (H, W, 3)."""
        return self.read("rgb")

    def depth(self) -> np.ndarray:
        """float32 (H, W): metres along the optical axis, inf in the sky, and NaN in a sensor's holes."""
        return self.read("depth")

    def normals(self) -> np.ndarray:
        """float32 (H, W, 3): unit vectors in world axes, and 0 in the sky."""
        return self.read("normals")

    def flow_forward(self) -> np.ndarray:
        """float32 (H, W, 2): pixels right and down to this camera's next frame, and NaN where unknown."""
        return self.read("flow_forward")

    def flow_backward(self) -> np.ndarray:
        """As `flow_forward`, to the previous frame."""
        return self.read("flow_backward")

    def uv(self) -> np.ndarray:
        """float32 (H, W, 2): texture coordinates, which may lie outside 0 to 1."""
        return self.read("uv")

    def segmentation(self) -> np.ndarray:
        """uint16 (H, W): object ids, and 0 in the sky."""
        return self.read("segmentation")

    def dynamic_mask(self) -> np.ndarray:
        """bool (H, W)."""
        return self.read("dynamic_mask")

    def covisibility(self) -> np.ndarray:
        """bool (H, W): the pixels of an imported DyCheck test view that its training video saw."""
        return self.read("covisibility")

    def has(self, modality: str) -> bool:
        """Whether there is a file for `modality` that this view may read."""
        path = self._path(modality)
        # A link whose target is gone counts, so that a broken download is an error and not an absence.
        return self._permits(modality) and self._knows_form(modality) and (path.exists() or path.is_symlink())

    def path(self, modality: str = "rgb") -> Path:
        if self._source.permitted is not None:
            raise ChargeError("A method is given no paths into the scene. Read arrays, as with view.rgb().")
        return self._path(modality)

    def read(self, modality: str) -> np.ndarray:
        lookahead = self._lookahead
        return lookahead.take(modality) if lookahead else self._read(modality)

    def _read(self, modality: str) -> np.ndarray:
        path = self._path(modality)
        if not self._permits(modality):
            raise ChargeError(
                f"The method asked for a training view's true {modality}, which is a side input. "
                f"Allow it with --side-inputs {modality}; the result is then marked."
            )
        if not self._knows_form(modality):
            raise self._unknown_form(modality)
        array = ALL_MODALITIES[modality].read(path)
        width, height = self.stored_size
        if array.shape[:2] != (height, width):
            raise ChargeError(
                f"{path} is {array.shape[1]}x{array.shape[0]}, but its camera's size is {width}x{height}. "
                "Nothing is resized to fit: restore the file."
            )
        return downscale(modality, array, self._source.downscale)

    def _path(self, modality: str) -> Path:
        return modality_path(self._source.root / self._image_path, modality)

    def _permits(self, modality: str) -> bool:
        return self._source.permitted is None or modality in self._source.permitted

    def _knows_form(self, modality: str) -> bool:
        return ALL_MODALITIES[modality].in_release or not self._source.is_release

    def _unknown_form(self, modality: str) -> ChargeError:
        rgb_path = self._path("rgb")
        known = {self._path(name) for name in ALL_MODALITIES if self._knows_form(name)}
        unknown = sorted(
            path.name
            for path in rgb_path.parent.glob("*")
            if path.name.startswith((f"{rgb_path.stem}_", f"{rgb_path.stem}.")) and path not in known
        )
        return ChargeError(
            f"{rgb_path}: the release's form of {modality} is not documented, and is never guessed. "
            + (f"Read it yourself from: {', '.join(unknown)}." if unknown else "No such file is beside it.")
        )


class Views(Sequence[View]):
    """Views by camera and then by frame. It holds no pixels, and can be sent to worker processes."""

    def __init__(self, source: ViewSource, transforms: Transforms) -> None:
        self._source = source
        self._transforms = transforms

    def __repr__(self) -> str:
        return f"Views({len(self)} views, {len(self.camera_names)} cameras, {len(self.frames)} frames)"

    def __len__(self) -> int:
        return len(self._transforms)

    @overload
    def __getitem__(self, index: int) -> View: ...
    @overload
    def __getitem__(self, index: slice) -> "Views": ...
    def __getitem__(self, index: int | slice) -> "View | Views":
        if isinstance(index, slice):
            return Views(self._source, self._transforms.select(index))
        return View(self._source, self._transforms, range(len(self))[index])

    def __iter__(self) -> Iterator[View]:
        """A loop that reads each view's files finds the next ones already decoded, on the other cores."""
        views, ahead = tee(View(self._source, self._transforms, row) for row in range(len(self)))
        for lookahead, view in zip(looking_ahead(view._read for view in ahead), views, strict=True):
            view._lookahead = lookahead
            try:
                yield view
            finally:
                view._lookahead = None

    def __getitems__(self, indices: Sequence[int]) -> list[View]:
        """A torch DataLoader fetches each batch with this, so it is the moment to teach torch about views."""
        if collate := sys.modules.get("torch.utils.data._utils.collate"):
            collate.default_collate_fn_map.setdefault(View, _collate)
        return [self[index] for index in indices]

    @property
    def camera_names(self) -> list[str]:
        return list(dict.fromkeys(self._transforms.camera_names))

    @property
    def frames(self) -> list[int]:
        return sorted(set(self._transforms.frames.tolist()))

    @property
    def times_s(self) -> dict[int, float]:
        """Each frame's time, in the frames' order."""
        frames, rows = np.unique(self._transforms.frames, return_index=True)
        return {frame: self[row].time for frame, row in zip(frames.tolist(), rows.tolist(), strict=True)}

    @property
    def image_sizes(self) -> list[tuple[int, int]]:
        """Each (width, height) that occurs."""
        return sorted({(w, h) for w, h in (self._transforms.sizes // self._source.downscale).tolist()})

    @property
    def world_from_camera(self) -> np.ndarray:
        """(N, 4, 4): every view's pose."""
        return self._transforms.world_from_camera.copy()

    def by_camera(self) -> dict[str, "Views"]:
        names = self._transforms.camera_names
        edges = np.flatnonzero(np.r_[True, names[1:] != names[:-1], True]).tolist() if len(self) else []
        return {names[start]: self[start:stop] for start, stop in pairwise(edges)}

    def downscaled(self, factor: int) -> "Views":
        """The same views, reduced from their stored size by `factor`."""
        return Views(replace(self._source, downscale=factor), self._transforms)

    def digest(self) -> str:
        """A hash of the views' names, frames and cameras, and of what an import did to their pixels."""
        origin = self._source.imported
        treatment = repr((origin.background, origin.options.get("undistort"))) if origin else ""
        return self._transforms.digest(treatment.encode())

    def for_method(self, side_inputs: Collection[str] = ()) -> "Views":
        """The same views, offering no paths, and no arrays but RGB and `side_inputs`."""
        permitted = frozenset({"rgb", *side_inputs}) & (self._source.permitted or ALL_MODALITIES.keys())
        return Views(replace(self._source, permitted=frozenset(permitted)), self._transforms)


def _collate(views: Sequence[View], **_: Any) -> Any:
    samples = [
        {
            "camera_name": view.camera_name,
            "frame": view.frame,
            "time": view.time,
            "K": view.camera.K,
            "world_from_camera": view.camera.world_from_camera,
            "rgb": view.rgb(),
        }
        for view in views
    ]
    return sys.modules["torch.utils.data"].default_collate(samples)
