"""The Nerfies layout, which three of the methods read, and its camera file, which MoSca reads too."""

from functools import partial

import numpy as np

from charge.convert.exporting.job import Content, Job, by_camera, flat_name
from charge.convert.exporting.requirements import require_centred, require_motion, require_square_pixels
from charge.data.files import encode_json
from charge.data.view import View
from charge.geometry.camera import Camera


def camera_json(camera: Camera, reduction: int = 1) -> bytes:
    """The file describes the camera of an image `reduction` times as large."""
    K = camera.K * reduction
    return encode_json(
        {
            "orientation": camera.world_from_camera[:3, :3].T.tolist(),
            "position": camera.position.tolist(),
            "focal_length": float(K[0, 0]),
            "principal_point": K[:2, 2].tolist(),
            "skew": 0.0,
            "pixel_aspect_ratio": float(K[1, 1] / K[0, 0]),
            "radial_distortion": [0.0] * 3,
            "tangential_distortion": [0.0] * 2,
            "image_size": [camera.width * reduction, camera.height * reduction],
        }
    )


def nerfies_files(job: Job, root: str, reduction: int, cloud_name: str) -> dict[str, Content]:
    """The images are given as those reduced by `reduction`, the only folder that the reader opens."""
    require_motion(job)
    require_centred(job)
    require_square_pixels(job)
    ids = list(map(flat_name, job.views))
    split = {"train_ids": ids[: len(job.train)], "val_ids": ids[len(job.train) :]}
    files: dict[str, Content] = {
        cloud_name: lambda: job.clouds.first().ply(),
        "scene.json": partial(_scene_json, job),
        "dataset.json": encode_json(
            {"count": len(ids), "num_exemplars": len(job.train), "ids": ids, **split}
        ),
        "metadata.json": encode_json(dict(zip(ids, _metadata(job.views), strict=True))),
    }
    for id_, view in zip(ids, job.views, strict=True):
        files[f"camera/{id_}.json"] = partial(camera_json, view.camera, reduction)
        files[f"rgb/{reduction}x/{id_}.png"] = view
    return {root + path: content for path, content in files.items()}


def _metadata(views: list[View]) -> list[dict[str, int]]:
    """The readers divide time ids by the largest. Uneven times are given in millionths of the clip."""
    times_s = np.array([view.time for view in views])
    times_s -= times_s.min()
    ticks = times_s / np.diff(np.unique(times_s)).min()
    if np.abs(ticks - ticks.round()).max() > 0.01:
        ticks = 1e6 * times_s / times_s.max()
    camera_ids = {own[0].camera_name: id_ for id_, own in enumerate(by_camera(views))}
    return [
        {"time_id": tick, "warp_id": tick, "appearance_id": tick, "camera_id": camera_ids[view.camera_name]}
        for view, tick in zip(views, np.rint(ticks).astype(int).tolist(), strict=True)
    ]


def _scene_json(job: Job) -> bytes:
    """The world is left as it is, since 4DGS would ignore a centre and a scale."""
    distances = np.linalg.norm(job.clouds.first().positions - job.train[0].camera.position, axis=1)
    bounds = {"near": float(distances.min() / 2), "far": float(distances.max() * 2)}
    return encode_json({"center": [0.0] * 3, "scale": 1.0, **bounds})
