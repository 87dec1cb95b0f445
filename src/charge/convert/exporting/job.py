"""What a layout is given, and what it answers. A layout only plans: it opens no file."""

import json
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from charge.convert.exporting.cloud import Clouds
from charge.data.export_index import Output
from charge.data.view import View

# A file's bytes, a function that makes them if the file is not there yet, or a view's image.
Content = bytes | Callable[[], bytes] | View

NUMBERED_RENDERS = "test/ours_*/renders"


@dataclass(frozen=True)
class Job:
    format: str
    train: list[View]
    test: list[View]
    out: Path  # absolute
    clouds: Clouds
    with_depth: bool  # whether the training views' true depth may be used

    @property
    def views(self) -> list[View]:
        return self.train + self.test

    @property
    def background_flag(self) -> str:
        """For the descendants of 3DGS, which draw over black unless they are told."""
        return " --white_background" if self.train[0].background == (255, 255, 255) else ""

    def quoted(self, relative: str = "") -> str:
        return shlex.quote(str(self.out / relative))


@dataclass(frozen=True)
class Plan:
    files: dict[str, Content]  # by path in the export
    commands: list[str]  # to train and render, from the root of the other code
    outputs: list[Output]
    renders: str = "model"  # the folder in the export that the commands write to
    alpha_is_coverage: bool = False


def numbered(views: Iterable[View], folder: str = NUMBERED_RENDERS) -> Output:
    """`views` are in the order in which the other code renders them."""
    return Output(folder, {view.name: [f"{number:05d}"] for number, view in enumerate(views)})


def flat_name(view: View) -> str:
    return f"{view.camera_name}_{view.frame:04d}"


def by_camera(views: Iterable[View]) -> list[list[View]]:
    cameras: dict[str, list[View]] = {}
    for view in views:
        cameras.setdefault(view.camera_name, []).append(view)
    return list(cameras.values())


def python_command(code: str) -> str:
    return f"python -c {shlex.quote(code)}"


def config_command(source: str, target: Path, **changes: int) -> str:
    """Copies one of the other code's own JSON configurations, with the clip's length changed."""
    config = f"dict(json.load(open({json.dumps(source)})), **{json.dumps(changes)})"
    return python_command(
        f'import json; json.dump({config}, open({json.dumps(str(target), ensure_ascii=False)}, "w"))'
    )
