"""juno181/Ex4DGS, through its Technicolor reader. Its other one gives several cameras' renders one name."""

from charge.convert.exporting.colmap_files import cameras_bin, images_bin, points_bin, with_cx_honoured
from charge.convert.exporting.job import Content, Job, Plan, by_camera, config_command
from charge.convert.exporting.requirements import refusal, require_fixed_rig, require_one_lens
from charge.data.export_index import Output

# It tests on the images whose names contain `_10.png`, provided that they share one COLMAP camera. A name's
# last two numbers are its frame and its camera, which has two digits.
_TEST_PREFIX = "test_10.png"
_CAMERA_NUMBERS = [number for number in range(100) if number != 10]


def plan(job: Job) -> Plan:
    require_fixed_rig(job)
    require_one_lens(job, job.test)
    test = by_camera(job.test)
    cameras = test + by_camera(job.train)
    if len(cameras) > len(_CAMERA_NUMBERS):
        raise refusal(job, f"at most {len(_CAMERA_NUMBERS)} cameras", f"the task has {len(cameras)}")
    files: dict[str, Content] = {"colmap_0/sparse/0/points3D.bin": lambda: points_bin(job.clouds.first())}
    images = []
    names: dict[str, list[str]] = {}
    for row, (number, views) in enumerate(zip(_CAMERA_NUMBERS, cameras, strict=False)):
        is_test = row < len(test)
        images.append((f"cam{number:02d}.png", views[0].camera, 1 if is_test else row + 1))
        for position, view in enumerate(views):
            stem = f"{_TEST_PREFIX if is_test else 'train'}_{position:05d}_{number:02d}"
            files[f"{stem}.png"] = view
            if is_test:
                names[view.name] = [stem]
    # It also looks a camera up under each image's id, so the unused ones are written too.
    files["colmap_0/sparse/0/cameras.bin"] = cameras_bin([with_cx_honoured(own[0].camera) for own in cameras])
    files["colmap_0/sparse/0/images.bin"] = images_bin(images)
    return Plan(files, _commands(job, len(test[0])), [Output("test/itrs_*/renders", names)])


def _commands(job: Job, frames: int) -> list[str]:
    common = f"-s {job.quoted()} -m {job.quoted('model')}"
    clip = {
        "duration": frames,
        "start_timestamp": 0,
        "end_timestamp": frames,
        "start_duration": min(frames, 10),
    }
    return [
        config_command("configs/techni/Birthday.json", job.out / "config.json", **clip),
        f"python train.py {common} --configpath {job.quoted('config.json')}",
        f"python render.py {common} --skip_train --save_img",
    ]
