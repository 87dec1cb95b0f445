"""What other code assumes of a task. It would train on a wrong camera without a word, so we refuse."""

import numpy as np

from charge.convert.exporting.job import Job, by_camera
from charge.data.view import View
from charge.errors import ChargeError

# Writers differ on whether the centre is W / 2 or (W - 1) / 2, and --downscale drops part of a block.
_CENTRE_TOLERANCE_PX = 0.501
_LENS_TOLERANCE_PX = 0.01  # at the image's edge
_ELSEWHERE = "Export it as nerfstudio, or use `charge run`."


def refusal(job: Job, assumption: str, fact: str, remedy: str = _ELSEWHERE) -> ChargeError:
    return ChargeError(f"The {job.format} code assumes {assumption}, but {fact}. {remedy}")


def require_no_skew(job: Job) -> None:
    for view in job.views:
        K = view.camera.K
        if abs(K[0, 1] / K[1, 1]) * view.camera.height > _LENS_TOLERANCE_PX:
            raise refusal(job, "no skew", f"{view.name} has {K[0, 1]:g}", "Use `charge run`.")


def require_square_pixels(job: Job) -> None:
    for view in job.views:
        fx, fy = view.camera.K.diagonal()[:2]
        if abs(fy / fx - 1) * view.camera.height / 2 > _LENS_TOLERANCE_PX:
            raise refusal(job, "square pixels", f"{view.name} has the focal lengths {fx:g} and {fy:g}")


def first_off_centre(job: Job) -> str | None:
    for view in job.views:
        camera = view.camera
        offset_px = np.abs(camera.K[:2, 2] - (camera.width / 2, camera.height / 2)).max()
        if offset_px > _CENTRE_TOLERANCE_PX:
            return f"{view.name} is {offset_px:.1f} px off centre"
    return None


def require_centred(job: Job) -> None:
    if fact := first_off_centre(job):
        raise refusal(job, "a centred principal point", fact)


def require_one_size(job: Job) -> None:
    first = job.train[0]
    for view in job.views:
        if (view.camera.width, view.camera.height) != (first.camera.width, first.camera.height):
            raise refusal(job, "one image size", f"{first.name} and {view.name} differ")


def require_one_lens(job: Job, views: list[View]) -> None:
    first = views[0]
    for view in views:
        if (
            view.stored_size != first.stored_size
            or np.abs(view.camera.K - first.camera.K).max() > _LENS_TOLERANCE_PX
        ):
            raise refusal(job, f"that {first.name} and {view.name} share K and size", "they differ")


def require_motion(job: Job) -> None:
    if len({view.time for view in job.train}) < 2:
        raise refusal(
            job, "a video", "the training views are of one instant", "Export more frames, or as colmap."
        )


def require_even_times(job: Job, views: list[View]) -> None:
    steps_s = np.diff([view.time for view in views])
    if len(steps_s) and not np.allclose(steps_s, steps_s[0], rtol=0.01, atol=0):
        raise refusal(job, "evenly spaced frames", f"those of {views[0].camera_name} are not")


def require_fixed_rig(job: Job) -> None:
    """Every camera stands still, and has every frame."""
    remedy = "For a moving camera, export it as 4dgs, d-3dgs, sc-gs or mosca."
    cameras = by_camera(job.train) + by_camera(job.test)
    for views in cameras:
        name = views[0].camera_name
        if np.ptp([view.camera.world_from_camera for view in views], axis=0).max() > 1e-6:
            raise refusal(job, "fixed cameras", f"{name} moves", remedy)
        if [view.frame for view in views] != [view.frame for view in cameras[0]]:
            fact = f"{name} and {cameras[0][0].camera_name} have different ones"
            raise refusal(job, "that every camera has every frame", fact, "Choose --frames that all have.")
        require_one_lens(job, views)
    require_even_times(job, cameras[0])
    if len(by_camera(job.train)) < 2:
        raise refusal(job, "several training cameras", "the task has one", remedy)
    require_motion(job)
