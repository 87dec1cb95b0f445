"""Cameras from images alone, by COLMAP's incremental mapper (Schönberger and Frahm, 2016)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pycolmap

from charge.data.predictions import Prediction
from charge.runtime.parallel import usable_cores

_FARTHEST_QUANTILE = 0.995


def recover_cameras(
    images: Sequence[Path], one_lens: bool, features: int, seed: int
) -> tuple[Prediction, float]:
    """The largest reconstruction's cameras, in a world whose Z is up, and how deep its points go.

    COLMAP writes beside the images.
    """
    folder, names = images[0].parent, [path.name for path in images]
    database, seed = folder / "database.db", seed % 2**31
    pycolmap.logging.minloglevel = 3  # A failure shows as a camera that is not recovered.
    # Images get their ids now, in order. The extractor's threads would give them in any.
    mode = pycolmap.CameraMode.SINGLE if one_lens else pycolmap.CameraMode.PER_IMAGE
    reader = pycolmap.ImageReaderOptions(camera_model="SIMPLE_PINHOLE")
    pycolmap.Database.open(database).close()
    pycolmap.import_images(database, folder, mode, names, reader)

    extraction = pycolmap.FeatureExtractionOptions(num_threads=usable_cores())
    extraction.sift.max_num_features = features
    extraction.sift.peak_threshold /= 4  # Rendered images have little noise, and often little texture.
    pycolmap.extract_features(database, folder, names, mode, reader, extraction, pycolmap.Device.cpu)

    matching = pycolmap.FeatureMatchingOptions(num_threads=usable_cores())
    verification = pycolmap.TwoViewGeometryOptions()
    verification.ransac.random_seed = seed
    pycolmap.match_exhaustive(
        database, matching, verification_options=verification, device=pycolmap.Device.cpu
    )

    mapping = pycolmap.IncrementalPipelineOptions(num_threads=1, random_seed=seed, extract_colors=False)
    mapping.min_model_size = min(mapping.min_model_size, len(images) // 2 + 1)
    mapping.triangulation.ignore_two_view_tracks = False  # With few views, most tracks are such.
    found = pycolmap.incremental_mapping(database, folder, folder / "sparse", mapping).values()

    poses, K = np.full((len(names), 4, 4), np.nan), np.full((len(names), 3, 3), np.nan)
    depths_z = []
    if largest := max(found, key=lambda reconstruction: reconstruction.num_reg_images(), default=None):
        for image in map(largest.image, largest.reg_image_ids()):
            row = names.index(image.name)
            poses[row] = np.vstack([image.cam_from_world().inverse().matrix(), [0, 0, 0, 1]])
            K[row] = largest.camera(image.camera_id).calibration_matrix()  # COLMAP's pixel centres are ours
            points = [largest.point3D(seen.point3D_id).xyz for seen in image.get_observation_points2D()]
            depths_z += ((np.reshape(points, (-1, 3)) - poses[row, :3, 3]) @ poses[row, :3, 2]).tolist()
        poses[:, :3] = _upright(poses[np.isfinite(poses[:, 0, 0])]) @ poses[:, :3]
    return Prediction(poses, K), float(np.quantile(depths_z, _FARTHEST_QUANTILE)) if depths_z else np.inf


def _upright(poses: np.ndarray) -> np.ndarray:
    """The rotation to a world whose Z is square to the cameras' x axes, as it is for level cameras."""
    rights, up = poses[:, :3, 0], -poses[:, :3, 1].mean(axis=0)
    # The cameras' own up settles it where they all face one way.
    axes = np.linalg.eigh(rights.T @ rights / len(poses) - 1e-3 * np.outer(up, up))[1]
    z = axes[:, 0] * np.copysign(1, axes[:, 0] @ up)
    return np.array([axes[:, 2], np.cross(z, axes[:, 2]), z])
