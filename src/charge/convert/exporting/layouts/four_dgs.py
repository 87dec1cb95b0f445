"""hustvl/4DGaussians, through its Nerfies reader. Its others force a size, a length or one test camera."""

from charge.convert.exporting.job import Job, Plan, numbered
from charge.convert.exporting.nerfies_files import nerfies_files
from charge.convert.exporting.requirements import require_one_size


def plan(job: Job) -> Plan:
    require_one_size(job)
    is_monocular = len(job.train) == len({view.frame for view in job.train})
    config = f"arguments/{'hypernerf' if is_monocular else 'dynerf'}/default.py"
    arguments = f"-s {job.quoted()} -m {job.quoted('model')} --configs {config}"
    return Plan(
        nerfies_files(job, "", 2, "points3D_downsample2.ply"),
        [f"python train.py {arguments}", f"python render.py {arguments} --skip_train --skip_video"],
        [numbered(job.test)],
    )
