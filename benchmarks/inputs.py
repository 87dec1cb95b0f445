"""The benchmarks' scenes. Each is made on first use, and kept.

Two frames of a shot are really rendered. A longer scene goes back and forth between them, by hard links. Its
flow and depth are therefore true, and its files come from the page cache for every contender alike.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from PIL import Image, ImageFilter

import charge
from charge.data.layout import RELEASE_TASKS, frame_name
from charge.data.manifest import write_manifest
from charge.data.modalities import MODALITIES, modality_path
from charge.data.transforms import write_transforms
from charge.data.view import View, Views

SMALL, FULL = (256, 108), (2048, 858)
LONG = 653  # frames in the release's longest scene
TASK = "sparse-3"
_RENDERED = slice(40, 42)


class Inputs:
    def __init__(self, work: Path, model: Path | None, clip: str | None) -> None:
        self.source = str(model or "meadow")
        self.staging = ({"height": 1.5, "set": "courtyard"} if model else {}) | (
            {"clip": clip} if clip else {}
        )
        self.shot = charge.Shot(self.source, **self.staging)
        self.root = work / "-".join(filter(None, [Path(self.source).stem, clip]))

    def kept(self, name: str, make: Callable[[Path], object]) -> Path:
        """The folder that `make` fills. It is made where it stays, since results record their paths."""
        folder, finished = self.root / name, self.root / f".{name}.finished"
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder)
            finished.touch()
        return folder

    def rendered(self, size: tuple[int, int]) -> Path:
        """Every camera at the small size, and those of TASK at the full one."""

        def make(folder: Path) -> None:
            cameras = "*" if size == SMALL else "Sparse_Train_0[012],Sparse_Test_*"
            samples = 8 if size == SMALL else 2
            charge.render_scene(
                self.shot, folder, size=size, frames=_RENDERED, samples=samples, cameras=cameras
            )
            # As others' images are compressed: Charge's own are quicker to decode.
            for path in folder.glob("*/*/frame_????.png"):
                Image.open(path).copy().save(path)

        return self.kept(f"rendered-{size[0]}", make)

    def scene(self, size: tuple[int, int], frames: int, test_cameras: int = 10) -> Path:
        """TASK alone, with its three training cameras."""

        def make(folder: Path) -> None:
            _stretch(self.rendered(size), folder, [TASK], frames, test_cameras)

        return self.kept(f"scene-{size[0]}-{frames}x{test_cameras}", make)

    def release(self, frames: int) -> Path:
        """All 8 tasks and 80 cameras at full size. Their images are one camera's, so they do not agree."""

        def make(folder: Path) -> None:
            pixels = charge.open_scene(self.rendered(FULL)).task(TASK).test[:2]
            _stretch(self.rendered(SMALL), folder, list(RELEASE_TASKS), frames, None, pixels)

        return self.kept(f"release-{frames}", make)

    def renders(self, scene: Path, blur_px: int = 1) -> Path:
        """Of every task's test views: their true images, blurred."""

        def make(folder: Path) -> None:
            opened, by_inode = charge.open_scene(scene), {}
            views = {view.name: view for name in opened.task_names for view in opened.task(name).test}
            for name, view in views.items():
                (folder / name).parent.mkdir(exist_ok=True)
                first = by_inode.setdefault(view.path().stat().st_ino, folder / name)
                if first.exists():
                    (folder / name).hardlink_to(first)
                else:
                    Image.fromarray(view.rgb()).filter(ImageFilter.GaussianBlur(blur_px)).save(first)

        return self.kept(f"{scene.name}-renders-{blur_px}", make)

    def run(self, scene: Path, method: str = "spark", task: str = TASK, **settings: object) -> Path:
        def make(folder: Path) -> None:
            charge.run(method, scene, task, folder, settings=settings, metrics="psnr")

        return self.kept("-".join([scene.name, task, method, *map(str, settings.values())]), make)


def _stretch(
    source: Path,
    out: Path,
    tasks: Sequence[str],
    frames: int,
    test_cameras: int | None,
    pixels: Views | None = None,
) -> None:
    """`pixels` are two views whose files stand in for every camera's."""
    scene = charge.open_scene(source)
    write_manifest(out, msgspec.structs.replace(scene.manifest, shot_frames=frames))
    for name in tasks:
        task, files = scene.task(name), RELEASE_TASKS[name]
        for views, file, most in ((task.train, files.train, None), (task.test, files.test, test_cameras)):
            records = {}
            for camera_name, pair in list(views.by_camera().items())[:most]:
                folder, shown = out / pair[0].path().parent.relative_to(source), list(pixels or pair)
                if not folder.exists():
                    _link_frames(shown, folder, frames)
                cameras = [view.camera.resized(*shown[0].stored_size) for view in pair]
                within = os.path.relpath(folder, out / files.setup)
                records[camera_name] = [
                    (frame, cameras[frame % 2], f"{within}/{frame_name(frame)}") for frame in range(frames)
                ]
            write_transforms(out / files.setup / file, records)


def _link_frames(pair: Sequence[View], folder: Path, frames: int) -> None:
    folder.mkdir(parents=True)
    for modality in MODALITIES:
        # Both neighbours of a frame are the other frame.
        names = ("flow_forward", "flow_backward") if modality.startswith("flow") else (modality, modality)
        sources = [view.path(name) for view, name in zip(pair, names, strict=True)]
        for frame in range(frames):
            os.link(sources[frame % 2], modality_path(folder / frame_name(frame), modality))
