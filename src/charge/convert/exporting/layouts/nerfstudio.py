"""nerfstudio's transforms.json, with each frame's lens, its time in seconds, and the split."""

from typing import Any

from charge.convert.exporting.job import Content, Job, Plan, by_camera
from charge.data.export_index import Output
from charge.data.files import encode_json
from charge.data.view import View
from charge.geometry.camera import swap_blender_and_opencv_axes


def plan(job: Job) -> Plan:
    train, test = ([f"images/{view.name}" for view in side] for side in (job.train, job.test))
    transforms = {
        "camera_model": "OPENCV",
        "ply_file_path": "points.ply",
        "train_filenames": train,
        "val_filenames": test,
        "test_filenames": test,
        "frames": list(map(_frame, job.views)),
    }
    files: dict[str, Content] = {"points.ply": lambda: job.clouds.first().ply()}
    files["transforms.json"] = encode_json(transforms)
    files |= dict(zip(train + test, job.views, strict=True))
    config = job.quoted("model/charge/splatfacto/run/config.yml")
    commands = [
        f"ns-train splatfacto --output-dir {job.quoted('model')} --experiment-name charge --timestamp run "
        f"--viewer.quit-on-train-completion True nerfstudio-data --data {job.quoted()} --downscale-factor 1",
        f"ns-render dataset --load-config {config} --split test "
        f"--rendered-output-names rgb --image-format png --output-path {job.quoted('model')}",
    ]
    return Plan(files, commands, [_output(job.test)])


def _output(test: list[View]) -> Output:
    """It names a render by what is left of the image's path after the part that all test images share."""
    if len(test) == 1:
        return Output("test", {test[0].name: ["rgb"]})
    shared = f"{test[0].camera_name}/" if len(by_camera(test)) == 1 else ""
    return Output("test/rgb", {v.name: [v.name.removeprefix(shared).removesuffix(".png")] for v in test})


def _frame(view: View) -> dict[str, Any]:
    camera = view.camera
    (fl_x, _, cx), (_, fl_y, cy), _ = camera.K.tolist()
    return {
        "file_path": f"images/{view.name}",
        "transform_matrix": swap_blender_and_opencv_axes(camera.world_from_camera).tolist(),
        "time": view.time,
        "fl_x": fl_x,
        "fl_y": fl_y,
        "cx": cx,
        "cy": cy,
        "w": camera.width,
        "h": camera.height,
    }
