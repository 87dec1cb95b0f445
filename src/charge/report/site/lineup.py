"""The images of one scene and task: the truth, and each method's renders as they were scored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from charge.data.images import as_rgb, read_picture
from charge.data.layout import frame_name
from charge.data.modalities import downscale
from charge.data.npy import read_npy
from charge.data.scene import Task
from charge.metrics.image import to_uint8
from charge.report.site.runs import Run
from charge.report.site.sources import UNREADABLE, Sources, renders_folder
from charge.scoring.render_files import RENDER_SUFFIXES

TRUTH = "Truth"


@dataclass(frozen=True)
class Lineup:
    """An image that cannot be read, or is no longer of the size that was scored, is None."""

    sources: Sources
    task: Task | None  # None if the scene is gone
    runs: list[Run]  # of the same views

    def view(self, row: int) -> tuple[str, int]:
        """The camera and the frame in a row of the runs' columns."""
        return self.runs[0].cameras[row], int(self.runs[0].frames[row])

    def frames_of(self, camera: str) -> list[int]:
        return self.runs[0].frames[self.runs[0].cameras == camera].tolist()

    def truth(self, camera: str, frame: int) -> np.ndarray | None:
        view = self.sources.test_view(self.task, camera, frame) if self.task else None
        try:
            return self._as_scored(view.rgb()) if view else None
        except UNREADABLE:
            return None

    def render(self, run: Run, camera: str, frame: int) -> np.ndarray | None:
        origin = self.task.scene.imported if self.task else None
        background = run.result.provenance.background or (origin.background if origin else None)
        try:
            if not (path := _render_path(run, camera, frame)):
                return None
            pixels = read_npy(path) if path.suffix.lower() == ".npy" else read_picture(path)[0]
            if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] > 4:
                return None
            return self._as_scored(to_uint8(as_rgb(pixels, path, background)))
        except UNREADABLE:
            return None

    def _as_scored(self, rgb: np.ndarray) -> np.ndarray | None:
        protocol = self.runs[0].result.protocol
        if rgb.shape[1::-1] not in protocol.image_sizes:
            rgb = downscale("rgb", rgb, protocol.downscale)
        return rgb if rgb.shape[1::-1] in protocol.image_sizes else None


def _render_path(run: Run, camera: str, frame: int) -> Path | None:
    """Never outside its folder, since the result may be someone else's."""
    folder, name = renders_folder(run), Path(run.files.get((camera, frame), f"{camera}/{frame_name(frame)}"))
    if not folder or name.anchor or ".." in name.parts or not name.name:
        return None
    suffixes = [*RENDER_SUFFIXES, *map(str.upper, RENDER_SUFFIXES)]
    return next(filter(Path.is_file, (folder / name.with_suffix(suffix) for suffix in suffixes)), None)
