"""Starting up, and the commands that read a scene."""

from benchmarks.inputs import FULL, LONG, SMALL
from benchmarks.measuring import PEERS, Bench, Job

_ITERATED_VIEWS = 200


def time_start(bench: Bench) -> None:
    bench.time("`--help`", "", Job(command="--help", python="pass"))


def time_read(bench: Bench) -> None:
    inputs = bench.inputs
    first = Job(python="charge.open_scene('scene').task('dense').train[0].rgb()")
    bench.time("Open, and read a view", "Small", first.on(scene=inputs.rendered(SMALL)))
    release, tenth = (first.on(scene=inputs.release(frames)) for frames in (LONG, LONG // 10))
    bench.time("Open, and read a view", f"Full, {LONG} frames of Dense", release, tenth)

    for name, size, views in (("Small", SMALL, 3 * LONG), ("Full", FULL, _ITERATED_VIEWS)):
        loop = f"for view in charge.open_scene('scene').task('sparse-3').train[:{views}]: view.rgb()"
        job = Job({"scene": inputs.scene(size, LONG, 1)}, python=loop)
        bench.time(
            "Loop over RGB",
            f"{name}, {views:,} views",
            job,
            peers={"Pillow": [PEERS / "pillow_loop.py", views]},
        )


def time_check(bench: Bench) -> None:
    _on_whole_scenes(
        bench, "`check`", Job(command="check scene", python="assert charge.check_scene('scene').ok")
    )


def time_info(bench: Bench) -> None:
    _on_whole_scenes(bench, "`info`", Job(command="info scene", python="charge.describe('scene')"))


def time_view(bench: Bench) -> None:
    python = "charge.view('scene', port=0, block=False).close()"
    job, work = Job(command="view scene --port 0", python=python, serves=True), "`view`, until it serves"
    bench.time(work, "Small", job.on(scene=bench.inputs.rendered(SMALL)))
    release, tenth = (job.on(scene=bench.inputs.release(frames)) for frames in (LONG, LONG // 10))
    bench.time(work, f"Full, {LONG} frames of all tasks", release, tenth)


def _on_whole_scenes(bench: Bench, work: str, job: Job) -> None:
    def on(*shape: object) -> Job:
        return job.on(scene=bench.inputs.scene(*shape))

    bench.time(work, "Small, 26 views", on(SMALL, 2))
    bench.time(work, f"Small, {LONG} frames of 4 cameras", on(SMALL, LONG, 1), on(SMALL, LONG // 10, 1))
    bench.time(work, "Full, 120 views", on(FULL, 30, 1), on(FULL, 3, 1))
