"""A COLMAP model of every view, with the split in the lists that 3DGS and nerfstudio read."""

from charge.convert.exporting.colmap_files import cameras_bin, images_bin, points_bin
from charge.convert.exporting.job import Content, Job, Plan, flat_name, numbered
from charge.convert.exporting.requirements import first_off_centre
from charge.data.view import View
from charge.geometry.camera import Camera


def plan(job: Job) -> Plan:
    lenses: dict[tuple, tuple[int, Camera]] = {}
    images = []
    for view in job.views:
        camera = view.camera
        lens_id, _ = lenses.setdefault(
            (*camera.K.flat, camera.width, camera.height), (len(lenses) + 1, camera)
        )
        images.append((_file_name(view), camera, lens_id))
    train, test = (
        "".join(f"{_file_name(view)}\n" for view in side).encode() for side in (job.train, job.test)
    )
    files: dict[str, Content] = {
        "sparse/0/points3D.bin": lambda: points_bin(job.clouds.first()),
        "sparse/0/cameras.bin": cameras_bin([camera for _, camera in lenses.values()]),
        "sparse/0/images.bin": images_bin(images),
        "sparse/0/test.txt": test,
        "train_list.txt": train,
        "val_list.txt": test,
        "test_list.txt": test,
    }
    files |= {f"images/{_file_name(view)}": view for view in job.views}
    output = numbered(sorted(job.test, key=_file_name))
    for view in job.test:
        output.names[view.name].append(flat_name(view))
    return Plan(files, _commands(job), [output])


def _commands(job: Job) -> list[str]:
    if first_off_centre(job):
        return ["# Train with code that honours the principal point, which 3DGS does not."]
    common = f"-s {job.quoted()} -m {job.quoted('model')} --eval -r 1{job.background_flag}"
    return [
        "sed -i 's/llffhold=8/llffhold=0/' scene/dataset_readers.py  # 3DGS then reads sparse/0/test.txt",
        f"python train.py {common}",
        f"python render.py {common} --skip_train",
    ]


def _file_name(view: View) -> str:
    return f"{flat_name(view)}.png"
