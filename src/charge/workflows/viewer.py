"""`charge view`: a scene, and what a run made of it, in the browser."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

import numpy as np

from charge.data.images import read_rgb
from charge.data.scene import Scene, Task, open_scene
from charge.data.view import View
from charge.errors import ChargeError
from charge.geometry.camera import Camera
from charge.report.viewer.exhibit import Exhibit, Reconstruction
from charge.runtime.progress import notify
from charge.workflows.run_record import MODEL_NAME, RunRecord, read_record
from charge.workflows.trained import load_run

if TYPE_CHECKING:
    from charge.report.viewer.app import Viewer


def view(
    scene: str | os.PathLike[str] | Scene,
    run: str | os.PathLike[str] | None = None,
    *,
    task: str | None = None,
    host: str = "127.0.0.1",
    port: int | None = None,
    method: str | type | None = None,
    device: str | None = None,
    block: bool = True,
) -> "Viewer":
    """Serve a scene, and optionally the folder that `charge run` made from it, until Ctrl-C.

    With `block=False` it returns at once, and the viewer serves at its `url` until its `close()`.
    """
    if not find_spec("viser"):
        raise ChargeError("The viewer needs viser. Install it with: pip install 'charge-bench[viewer]'")
    from charge.report.viewer.app import Viewer

    scene = scene if isinstance(scene, Scene) else open_scene(scene)
    title = scene.name
    with ExitStack() as resources:
        if run is None:
            tasks, made = _tasks(scene, task), None
        else:
            record = read_record(Path(run))
            tasks = [_task_of_run(scene, Path(run), record, task)]
            made = _reconstruction(Path(run), record, method, device, resources)
            title = f"{title} · {record.task} · {made.name}"
        exhibit = Exhibit(title, tasks, made)
        viewer = Viewer(exhibit, host, port, resources)
    if not exhibit.scenery.has_depth:
        train = max((task.train for task in tasks), key=len)
        Thread(target=exhibit.scenery.triangulate, args=(train,), daemon=True).start()
    if block:
        viewer.wait()
    return viewer


def _tasks(scene: Scene, name: str | None) -> list[Task]:
    # With no whole task, asking for any one names the file that is missing.
    return [scene.task(name) for name in ([name] if name else scene.task_names or ["dense"])]


def _task_of_run(scene: Scene, folder: Path, record: RunRecord, name: str | None) -> Task:
    """Just the frames that it trained on. Its cameras tell whether this is its scene."""
    if not record.tour:
        raise ChargeError(
            f"{folder} is a static model's run. Name one that charge run made, or leave it out."
        )
    if name not in (None, record.task):
        raise ChargeError(f"{folder} is a run on {record.task}, not on {name}. Leave out --task.")
    if record.task in scene.task_names:
        frames = scene.task(record.task).frames
        if set(record.frames) <= set(frames):
            rows = np.searchsorted(frames, record.frames).tolist()
            step = rows[1] - rows[0] if len(rows) > 1 else 1
            task = scene.task(record.task, slice(rows[0], rows[-1] + 1, step))
            if _same_cameras(task, record):
                return task
    raise ChargeError(
        f"{folder} is not a run on {scene.root}: that scene does not have the cameras and frames of its "
        f"task, {record.task}. Name the scene that charge run was given."
    )


def _same_cameras(task: Task, record: RunRecord) -> bool:
    poses = task.train.world_from_camera
    return all(np.isclose(poses, own.world_from_camera).all(axis=(1, 2)).any() for own in record.tour)


def _reconstruction(
    folder: Path, record: RunRecord, method: str | type | None, device: str | None, resources: ExitStack
) -> Reconstruction:
    def saved_render(view: View) -> np.ndarray | None:
        return read_rgb(path) if (path := folder / "renders" / view.name).exists() else None

    made = Reconstruction(record.method.name, record.downscale, None, saved_render)
    if not (folder / MODEL_NAME).is_dir() and (folder / "renders").is_dir():
        notify(f"{folder} holds no model, so only its saved renders of the test cameras are shown.")
        return made
    worker = resources.enter_context(_worker())
    trained = worker.submit(load_run, folder, method, device).result()

    def render(camera: Camera, time_s: float) -> np.ndarray:
        return worker.submit(lambda: trained.render(camera, time_s).copy()).result()  # It may reuse a buffer.

    render(record.tour[0].camera(), trained.time_span[0])  # Kernels compile now, and not behind a blank page.
    return replace(made, render=render)


@contextmanager
def _worker() -> Iterator[ThreadPoolExecutor]:
    """The one thread that does all of a method's work, since a method need not be safe in several."""
    import torch

    # The browser needs cores too, and OpenMP's threads are ten times slower once they have to share theirs.
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(
            1, initializer=torch.set_num_threads, initargs=(max(threads // 2, 1),)
        ) as worker:
            yield worker
    finally:
        torch.set_num_threads(threads)
