"""Which scores a task can give, found by checking its true files before any long work."""

from charge.data.download_record import require_downloaded
from charge.data.modalities import require_whole
from charge.data.scene import Task
from charge.errors import ChargeError
from charge.scoring.extras import EXTRAS
from charge.scoring.protocol import METRIC_KEYS, Settings
from charge.scoring.truth import has_modality, refuse_zero_one_masks

MASK_KEYS = frozenset({"psnr_d", "psnr_s", "ssim_d", "lpips_d"})


def available_keys(task: Task, settings: Settings) -> tuple[list[str], list[str]]:
    """The keys of the result, and notes on those that are left out."""
    if not task.test:
        remedy = "Import it with a test split." if task.scene.imported else "Render its test cameras."
        raise ChargeError(f"{task.scene.root} has no test views of {task.name} here. {remedy}")
    metrics, compares_images = settings.metrics, "rgb" in settings.judged
    if compares_images:
        require_downloaded(task)
        for view in task.test:
            require_whole(view.path("rgb"))
    for metric in (name for name in EXTRAS if name in metrics):
        _require_truth_of_extra(task, metric)
    left_out: set[str] = set()
    notes = []
    if compares_images and not _has_masks(task, "dynamic_mask"):
        left_out |= MASK_KEYS
        notes.append("The task has no dynamic masks, so the -D and -S forms are left out.")
    if "psnr" in metrics and not _has_masks(task, "covisibility"):
        left_out.add("psnr_covisible")  # with no note, since only DyCheck has them
    if "fov_overlap" in metrics and (lacking := _lacking_for_overlap(task)):
        left_out.add("fov_overlap")
        notes.append(f"The task has no {lacking}, so fov_overlap is left out.")
    keys = [key for metric in metrics for key in METRIC_KEYS[metric] if key not in left_out]
    if not keys:
        raise ChargeError(f"{task.scene.root}: {notes[-1]} Choose another metric.")
    return keys, notes


def _require_truth_of_extra(task: Task, metric: str) -> None:
    """It was asked for by name, so a task that cannot give it is an error."""
    extra = EXTRAS[metric]
    for side, views, needs in (
        ("train", task.train, extra.train_needs),
        ("test", task.test, extra.test_needs),
    ):
        for modality in needs:
            if not has_modality(views, modality):
                raise ChargeError(
                    f"{task.scene.root} has no {modality} for the {side} views of {task.name}, which "
                    f"{metric} needs. Leave it out of --metrics."
                )


def _has_masks(task: Task, modality: str) -> bool:
    if present := has_modality(task.test, modality):
        refuse_zero_one_masks(task.test, modality)
    return present


def _lacking_for_overlap(task: Task) -> str | None:
    if not task.train:
        return "training cameras"
    if not has_modality(task.test, "depth"):
        return "depth"
    # A sensor leaves holes. In rendered depth they would be damage, which is an error.
    if task.scene.imported and any(not view.depth().min() > 0 for view in task.test):
        return "depth without holes"
    return None
