"""Where a scene keeps each task's files: the official release's layout."""

from dataclasses import dataclass

RELEASE_FPS = 96.0


@dataclass(frozen=True)
class TaskFiles:
    setup: str  # the folder that holds both transforms files
    train: str
    test: str


def _sparse(views: int) -> TaskFiles:
    return TaskFiles("Sparse", f"transforms_train_{views}views.json", "transforms_test.json")


def _mono(trajectory: str) -> TaskFiles:
    return TaskFiles("Mono", f"transforms_train_{trajectory}.json", f"transforms_test_{trajectory}.json")


RELEASE_TASKS: dict[str, TaskFiles] = {
    "dense": TaskFiles("Dense", "transforms_train.json", "transforms_test.json"),
    "sparse-3": _sparse(3),
    "sparse-6": _sparse(6),
    "sparse-9": _sparse(9),
    "mono-spline-fast": _mono("SplineFast"),
    "mono-spline-slow": _mono("SplineSlow"),
    "mono-random-walk-fast": _mono("RandomWalkFast"),
    "mono-random-walk-slow": _mono("RandomWalkSlow"),
}
IMPORTED_TASK = "default"  # the one task of another data set
TASKS = RELEASE_TASKS | {
    IMPORTED_TASK: TaskFiles("Imported", "transforms_train.json", "transforms_test.json")
}
SETUPS = list(dict.fromkeys(files.setup for files in TASKS.values()))


def frame_name(frame_id: int) -> str:
    return f"frame_{frame_id:04d}.png"


def camera_kind(camera_name: str, task: str) -> str:
    """A label for breakdowns. `Dense_01_02` is `Dense`, and in a Mono task it is `fixed`."""
    if task == IMPORTED_TASK:
        return "camera"
    if task.startswith("mono"):
        for kind, words in (("orbit", ("orbit",)), ("stereo", ("left", "right")), ("fixed", ("dense",))):
            if any(word in camera_name.lower() for word in words):
                return kind
    return camera_name.rstrip("0123456789_") or "camera"
