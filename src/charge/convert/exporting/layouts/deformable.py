"""ingra14m/Deformable-3D-Gaussians, through its Nerfies reader. Its Blender reader needs square images."""

from charge.convert.exporting.job import Content, Job, Plan, numbered
from charge.convert.exporting.nerfies_files import nerfies_files

# The reader takes the stated split, at full size, only if the folder above the data is called NeRF.
_DATA = "NeRF/scene"


def plan(job: Job) -> Plan:
    common = arguments(job, "model")
    commands = [f"python train.py {common}", f"python render.py {common} --skip_train --mode render"]
    return Plan(files(job), commands, [numbered(job.test)])


def files(job: Job) -> dict[str, Content]:
    return nerfies_files(job, f"{_DATA}/", 1, "points3d.ply")


def arguments(job: Job, model: str) -> str:
    """Without --eval it trains on the test views, and without --resolution it shrinks large images."""
    paths = f"--source_path {job.quoted(_DATA)} --model_path {job.quoted(model)}"
    return f"{paths} --eval --resolution 1 --load2gpu_on_the_fly{job.background_flag}"
