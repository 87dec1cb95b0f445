"""JiahuiLei/MoSca, as its copy of the DyCheck iPhone scenes. It makes its own points."""

import io
import json
from functools import partial

import numpy as np

from charge.convert.exporting import requirements
from charge.convert.exporting.job import Content, Job, Plan, by_camera, python_command
from charge.convert.exporting.nerfies_files import camera_json
from charge.data.export_index import Output
from charge.data.png import encode_png
from charge.data.view import View

_FIT_CONFIG = "profile/iphone/iphone_fit.yaml"


def plan(job: Job) -> Plan:
    positions = _positions_by_frame(job)
    files: dict[str, Content] = {}
    for view in job.train:
        name = f"0_{positions[view.frame]:05d}"
        files |= {f"images/{name}.png": view, f"cameras/{name}.json": partial(camera_json, view.camera)}
        if job.with_depth:
            files[f"sensor_depth/{name}.npz"] = partial(_depth_npz, view)
    cameras, names = by_camera(job.test), {}
    everywhere = encode_png(np.full((job.test[0].camera.height, job.test[0].camera.width), 255, np.uint8))
    # Ids of one length, since it would take the files of camera 12 for those of camera 1 too.
    first_id = 1 if len(cameras) < 10 else 10 ** len(str(len(cameras)))
    for id_, views in enumerate(cameras, first_id):
        requirements.require_one_lens(job, views)
        for view in views:
            name = f"{id_}_{positions[view.frame]:05d}"
            names[view.name] = [name]
            files[f"test_images/{name}.png"] = view
            files[f"test_cameras/{name}.json"] = partial(camera_json, view.camera)
            files[f"test_covisible/{name}.png"] = (
                partial(_mask_png, view) if view.has("covisibility") else everywhere
            )
    return Plan(files, _commands(job), [Output("logs/*/test", names)], renders="")


def _positions_by_frame(job: Job) -> dict[int, int]:
    positions = {frame: position for position, frame in enumerate(sorted({view.frame for view in job.train}))}
    if len(positions) < len(job.train):
        fact = "the task has several training views of one frame"
        raise requirements.refusal(job, "one video", fact, "Export a mono task, or choose another format.")
    if stray := next((view for view in job.test if view.frame not in positions), None):
        raise requirements.refusal(job, "tests at the training frames", f"{stray.name} is not at one")
    requirements.require_motion(job)
    requirements.require_one_size(job)
    requirements.require_square_pixels(job)
    requirements.require_one_lens(job, job.train)
    return positions


def _depth_npz(view: View) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, dep=np.nan_to_num(view.depth(), posinf=0))  # 0 is its mark for no depth
    return file.getvalue()


def _mask_png(view: View) -> bytes:
    return encode_png(view.covisibility() * np.uint8(255))


def _commands(job: Job) -> list[str]:
    prepare = fit = ""
    if not job.with_depth:  # As for its Nvidia scenes: estimated depth, whose scale is fitted.
        prepare = " --dep_mode=metric3d"
        fit = " --depth_dirname=metric3d_depth --rescale_gt_cam_transl=True"
        fit += " --ba_lr_dep_s=0.001 --ba_lr_dep_c=0.001"
    # Its own last step fits each test camera to the test image. This renders from the true cameras.
    out = json.dumps(str(job.out), ensure_ascii=False)
    render = (
        f'import os, mosca_evaluate; out = {out}; run = out + "/logs/" + max(os.listdir(out + "/logs")); '
        f'mosca_evaluate.test_main("{_FIT_CONFIG}", run, out, "cuda", tto_flag=False)'
    )
    return [
        f"python mosca_precompute.py --ws {job.quoted()} --cfg profile/iphone/iphone_prep.yaml{prepare}",
        f"python mosca_reconstruct.py --ws {job.quoted()} --cfg {_FIT_CONFIG}{fit}",
        python_command(render),
    ]
