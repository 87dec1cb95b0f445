"""Which views a command asks for, which are still missing, and the transforms files that list them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from itertools import product
from pathlib import Path

from charge.data.layout import TASKS, frame_name
from charge.data.modalities import MODALITIES, is_whole, modality_path
from charge.data.transforms import write_transforms
from charge.errors import ChargeError
from charge.geometry.camera import Camera
from charge.geometry.rig import Rig, RigCamera

# For each setup, each camera's runs of frames as (start, stop).
Coverage = dict[str, dict[str, list[tuple[int, int]]]]


@dataclass(frozen=True)
class PendingView:
    camera: RigCamera
    frame: int
    rgb_path: Path
    missing: frozenset[str]  # modalities

    @property
    def lacks_rgb(self) -> bool:
        return "rgb" in self.missing

    @property
    def lacks_truth(self) -> bool:
        return self.missing != {"rgb"}


def select_frames(frames: slice | None, shot_frames: int, fps: int) -> range:
    selected = range(shot_frames)[frames or slice(None)]
    if not selected or selected.step != 1:
        raise ChargeError(
            f"--frames selects no run of frames. At {fps} fps the shot has {shot_frames}: "
            f"give START:STOP within 0:{shot_frames}."
        )
    return selected


def select_cameras(rig: Rig, setups: Sequence[str], globs: str) -> dict[str, list[str]]:
    """The names of the cameras to render, by setup. `globs` are separated by commas."""
    patterns = [glob.strip() for glob in globs.split(",")]
    selected: dict[str, dict[str, None]] = {setup: {} for setup in setups}
    for task, (train, test) in rig.tasks.items():
        selected.get(TASKS[task].setup.lower(), {}).update(dict.fromkeys(train + test))
    offered = [name for names in selected.values() for name in names]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in offered):
            examples = {_kind(name): name for name in offered}
            raise ChargeError(
                f"--cameras {pattern!r} matches no camera of {', '.join(setups)}. "
                f"They have names like {', '.join(examples.values())}."
            )
    return {
        setup: [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]
        for setup, names in selected.items()
    }


def views_of(selected: dict[str, list[str]], frames: range) -> Iterator[tuple[int, str]]:
    """Each (frame, camera). Frame by frame, since Blender evaluates a frame once for all cameras."""
    return product(frames, dict.fromkeys(name for names in selected.values() for name in names))


def pending_views(root: Path, rig: Rig, views: Iterable[tuple[int, str]]) -> Iterator[PendingView]:
    is_started = cache(Path.is_dir)
    everything = frozenset(MODALITIES)
    for frame, name in views:
        camera = rig.cameras[name]
        folder = root / camera.setup / name
        path = folder / frame_name(frame)
        missing = everything
        if is_started(folder):
            missing = frozenset(name for name in MODALITIES if not is_whole(modality_path(path, name)))
        if missing:
            yield PendingView(camera, frame, path, missing)


def extend(coverage: Coverage, selected: dict[str, list[str]], frames: range) -> Coverage:
    extended = {setup: cameras.copy() for setup, cameras in coverage.items()}
    for setup, names in selected.items():
        for name in names:
            cameras = extended.setdefault(setup, {})
            cameras[name] = _merged([*cameras.get(name, []), (frames.start, frames.stop)])
    return extended


def publish(root: Path, rig: Rig, coverage: Coverage) -> None:
    """Write the transforms files, which is what makes rendered views part of a task."""
    for task, (train, test) in rig.tasks.items():
        files = TASKS[task]
        covered = coverage.get(files.setup.lower(), {})
        own = [name for name in train + test if rig.cameras[name].setup == files.setup]
        frames = {name: _frames(covered.get(name, [])) for name in own}
        task_frames = set().union(*frames.values())
        for name in set(test) - set(own):  # Mono's fixed cameras count whichever setup rendered them
            frames[name] = task_frames & _frames(run for it in coverage.values() for run in it.get(name, []))
        for file_name, names in ((files.train, train), (files.test, test)):
            records = {
                name: [_record(rig.cameras[name], frame, files.setup) for frame in sorted(frames[name])]
                for name in names
                if frames[name]
            }
            if records:
                write_transforms(root / files.setup / file_name, records)
            else:
                (root / files.setup / file_name).unlink(missing_ok=True)


def _kind(camera_name: str) -> str:
    """`Dense_00_01` is a `Dense`, and `MonoSplineFast_Orbital` a `MonoSplineFast`."""
    return camera_name.rstrip("0123456789_") if camera_name[-1].isdigit() else camera_name.partition("_")[0]


def _record(camera: RigCamera, frame: int, setup: str) -> tuple[int, Camera, str]:
    folder = camera.name if camera.setup == setup else f"../{camera.setup}/{camera.name}"
    return frame, camera.at(frame), f"{folder}/{frame_name(frame)}"


def _frames(runs: Iterable[tuple[int, int]]) -> set[int]:
    return {frame for start, stop in runs for frame in range(start, stop)}


def _merged(runs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, stop in sorted(runs):
        if merged and start <= merged[-1][1]:
            earlier = merged.pop()
            start, stop = earlier[0], max(earlier[1], stop)
        merged.append((start, stop))
    return merged
