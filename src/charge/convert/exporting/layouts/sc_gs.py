"""yihua7/SC-GS, which has the reader of Deformable 3D Gaussians, with one change that must be undone."""

from charge.convert.exporting.job import Job, Plan, numbered
from charge.convert.exporting.layouts import deformable

_MODEL = "model_node"  # It appends _node to any other name.
# As published, the reader replaces the test cameras with a path through the training ones.
_USE_TEST_CAMERAS = "sed -i 's/inter_valid=True/inter_valid=False/' scene/dataset_readers.py"


def plan(job: Job) -> Plan:
    common = f"{deformable.arguments(job, _MODEL)} --deform_type node"
    commands = [_USE_TEST_CAMERAS, f"python train_gui.py {common}", f"python render.py {common} --skip_train"]
    return Plan(deformable.files(job), commands, [numbered(job.test)], _MODEL, alpha_is_coverage=True)
