"""One small world, written as each of the other data sets would hold it, from their own descriptions."""

import json
from dataclasses import replace

import av
import cv2
import numpy as np
from painted_scene import ROLLING, paint
from PIL import Image
from scipy.spatial.transform import Rotation
from traced_scene import Ball, camera_at, trace

SIZE = 64, 48
OBJECTS = [Ball((0, 0, 0.6), 0.6, dynamic=True), Ball((0.8, 0.2, 0.3), 0.45)]
GL = np.diag([1.0, -1, -1, 1])
# Few of these data sets are Z up. This one is as COLMAP leaves it: y down, and a little askew.
TILTED = np.eye(4)
TILTED[:3, :3] = Rotation.from_euler("xz", [80, 7], degrees=True).as_matrix()


def camera(azimuth, elevation=12, size=SIZE, centred=False):
    made = camera_at(azimuth, elevation, size)
    if not centred:
        made.K[:2, 2] += 0.05 * size[0], -0.04 * size[1]
    return replace(made, world_from_camera=TILTED @ made.world_from_camera)


def photograph(camera, frame=0, distortion=(), fisheye=False, things=ROLLING):
    """RGB and depth, traced through OpenCV's own inverse of the lens."""
    pixels = camera.pixel_centres().reshape(-1, 2)
    plane = (np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(camera.K).T)[:, None, :2].copy()
    if fisheye:
        plane = cv2.fisheye.undistortPoints(plane, np.eye(3), np.array(distortion, float))
    elif any(distortion):
        plane = cv2.undistortPoints(plane, np.eye(3), np.array(distortion, float))
    pose = TILTED.T @ camera.world_from_camera
    rays = np.dstack([plane, np.ones(len(plane))[:, None]]).reshape(camera.height, -1, 3) @ pose[:3, :3].T
    depth, ids, _, local = trace(things, pose[:3, 3], rays, frame)
    clouds = 3 * rays / np.linalg.norm(rays, axis=-1, keepdims=True)
    colours = paint(np.where(ids[..., None] > 0, local + ids[..., None], clouds))
    return (255 * colours.clip(0, 1)).round().astype(np.uint8), depth


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".json":
        path.write_text(json.dumps(content, indent=1))
    elif path.suffix == ".npy":
        np.save(path, content)
    else:
        Image.fromarray(content).save(path)


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    save(path, content)


def write_video(path, images, fps=30, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"crf": "4", "preset": "veryfast"})
        if rotation:
            stream.set_display_rotation(rotation)
        stream.height, stream.width = images[0].shape[:2]
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())


RIG = {"cam00": (0, 10), "cam01": (-12, 7), "cam02": (12, 7), "cam05": (-6, 15), "cam10": (6, 15)}


def write_neural_3d_video(root, frames=4, size=(128, 96)):
    rows = []
    root.mkdir(parents=True)
    for name, angles in RIG.items():
        own = camera(*angles, size, centred=True)
        right, down, forward, centre = own.world_from_camera[:3].T
        matrix = np.column_stack([down, right, -forward, centre, (own.height, own.width, own.K[0, 0])])
        rows.append([*matrix.ravel(), 1, 20])
        write_video(root / f"{name}.mp4", [photograph(own, frame)[0] for frame in range(frames)])
    save(root / "poses_bounds.npy", np.array(rows))
    return root


def write_d_nerf(root, train=6, size=48):
    """The camera jumps about. The test times lie on and between the training ones, and one comes twice."""
    rng = np.random.default_rng(0)
    for split, times in (("train", np.linspace(0, 1, train)), ("val", [0.5]), ("test", [0, 0.13, 0.13, 0.9])):
        frames = []
        for index, time in enumerate(times):
            own = camera(rng.uniform(-180, 180), rng.uniform(5, 70), (size, size), centred=True)
            rgb, depth = photograph(own, 8 * time, things=OBJECTS)
            alpha = cv2.blur(np.isfinite(depth) * np.float32(255), (3, 3)).astype(np.uint8)
            save(root / f"{split}/r_{index:03d}.png", np.dstack([rgb, alpha]))
            matrix = (own.world_from_camera @ GL).tolist()
            frames.append({"file_path": f"./{split}/r_{index:03d}", "time": time, "transform_matrix": matrix})
        angle = 2 * np.arctan(0.5 / 0.97)
        save(root / f"transforms_{split}.json", {"camera_angle_x": angle, "frames": frames})
    return root


def handheld(frame, size=SIZE):
    return camera(0.7 * frame - 4, 12 + 0.03 * (frame - 6) ** 2, size)


def write_nerfies_view(root, id_, own, frame, scale, distortion=(0, 0, 0, 0, 0)):
    """`own` is the camera of the stored image. The file describes one that is `scale` times larger."""
    k1, k2, p1, p2, k3 = distortion
    K = own.K * scale
    record = {
        "orientation": own.camera_from_world[:3, :3].tolist(),
        "position": own.position.tolist(),
        "focal_length": K[0, 0],
        "pixel_aspect_ratio": K[1, 1] / K[0, 0],
        "skew": K[0, 1],
        "principal_point": K[:2, 2].tolist(),
        "radial_distortion": [k1, k2, k3],
        "tangential_distortion": [p1, p2],
        "image_size": [own.width * scale, own.height * scale],
    }
    save(root / f"camera/{id_}.json", record)
    rgb, depth = photograph(own, frame, distortion)
    save(root / f"rgb/{scale}x/{id_}.png", rgb)
    return rgb, depth


def write_nerfies(root, frames=10, rig=False, distortion=(0, 0, 0, 0, 0), size=SIZE):
    metadata, split = {}, {"train_ids": [], "val_ids": []}
    for frame in range(frames):
        for side, name in enumerate(("left", "right")[: 1 + rig]):
            id_ = f"{name}_{frame:06d}"
            write_nerfies_view(
                root, id_, handheld(frame + 5 * side, size), frame, 4 if rig else 2, distortion
            )
            metadata[id_] = {"warp_id": frame, "appearance_id": frame, "camera_id": side}
            split["val_ids" if rig and side != frame % 2 else "train_ids"].append(id_)
    save(root / "metadata.json", metadata)
    save(root / "dataset.json", {"ids": list(metadata), **split})
    return root


def write_dycheck(root, frames=4, size=SIZE):
    splits = {
        "train": [(0, frame, handheld(frame, size)) for frame in range(frames)],
        "val": [(1, frame, camera(-3, 14, size)) for frame in range(0, frames, 2)]
        + [(2, 1, camera(5, 11, size))],
    }
    for split, views in splits.items():
        ids = [f"{number}_{frame:05d}" for number, frame, _ in views]
        for id_, (_, frame, own) in zip(ids, views, strict=True):
            rgb, depth = write_nerfies_view(root, id_, own, frame, 2)
            if split == "train":
                depth = np.where(depth < 9, depth, 0).astype(np.float32)
                save(root / f"depth/2x/{id_}.npy", depth[..., None])
                save(root / f"rgb/2x/{id_}.png", np.dstack([rgb, (depth > 0) * np.uint8(255)]))
            else:
                save(root / f"covisible/2x/val/{id_}.png", (depth < 5 + frame) * np.uint8(255))
        cameras, times, _ = zip(*views, strict=True)
        save(root / f"splits/{split}.json", {"frame_names": ids, "camera_ids": cameras, "time_ids": times})
    save(root / "extra.json", {"factor": 2, "fps": 60.0})
    save(root / "dataset.json", {"ids": []})
    return root


def still(index, size=SIZE):
    return camera(4 * index - 20, 8 + 7 * (index % 2), size)


def write_colmap(root, count=10, model="PINHOLE", distortion=(), name="IMG {:02d}.png", size=SIZE):
    """As text. Ids have gaps and run against the names' order, and no image has keypoints."""
    lines = ["# Image list"]
    for index in reversed(range(count)):
        own = still(index, size)
        save(root / "images" / name.format(index), photograph(own, 0, distortion, "FISHEYE" in model)[0])
        x, y, z, w = Rotation.from_matrix(own.camera_from_world[:3, :3]).as_quat()
        numbers = 100 - 3 * index, w, x, y, z, *own.camera_from_world[:3, 3], 7, name.format(index)
        lines += [" ".join(map(str, numbers)), ""]
    (fx, _, cx), (_, fy, cy), _ = own.K
    (root / "sparse/0").mkdir(parents=True)
    (root / "sparse/0/images.txt").write_text("\n".join(lines) + "\n")
    (root / "sparse/0/cameras.txt").write_text(
        " ".join(map(str, (7, model, *size, fx, fy, cx, cy, *distortion)))
    )
    (root / "sparse/0/points3D.txt").write_text("")
    return root


def write_nerfstudio(root, count=10, size=SIZE, **fields):
    frames = []
    distortion = [fields.get(key, 0) for key in ("k1", "k2", "p1", "p2", "k3")]
    for index in reversed(range(count)):
        own = still(index, size)
        rgb, depth = photograph(own, 0, distortion)
        paths = {"file_path": f"images/frame_{index:05d}.png", "depth_file_path": f"depth/{index}.png"}
        save(root / paths["file_path"], rgb)
        save(root / paths["depth_file_path"], np.where(depth < 60, 1000 * depth, 0).round().astype(np.uint16))
        frames.append({**paths, "transform_matrix": (own.world_from_camera @ GL).tolist()})
    (fx, _, cx), (_, fy, cy), _ = own.K
    intrinsics = {"fl_x": fx, "fl_y": fy, "cx": cx, "cy": cy, "w": size[0], "h": size[1]}
    save(root / "transforms.json", {**intrinsics, **fields, "frames": frames})
    return root
