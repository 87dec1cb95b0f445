"""Scoring in slices, as workers do, gives the result of scoring all at once."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from traced_scene import write_traced_scene

import charge
from charge import ChargeError
from charge.metrics import difficulty
from charge.scoring.protocol import Settings
from charge.scoring.scorer import Scorer

METRICS = "psnr,ssim,fov_overlap,psnr_seen,flicker,depth_error"


def sent(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    root = tmp_path_factory.mktemp("slices")
    task = charge.open_scene(write_traced_scene(root / "scene", size=(48, 32), frames=range(5))).task("dense")
    (root / "T").mkdir()
    for view in task.test:
        image = Image.fromarray(view.rgb() // (view.frame + 2))
        image.save(root / view.name, "JPEG" if view.frame % 2 else "PNG")
        np.save(root / view.name.replace(".png", "_depth.npy"), view.depth() + view.frame)
    return Scorer(task, Settings.checked(METRICS, "standard", "vgg"), None, None), root


@pytest.mark.parametrize("size", [1, 2, 9])
def test_slices_combine_into_the_unsplit_result(job, size, monkeypatch):
    monkeypatch.setattr(difficulty, "_TESTS_PER_VIEW", 1)  # so that fov_overlap samples
    scorer, renders = job
    whole = scorer.score(renders)
    parts = [sent(sent(scorer).score_slice(sent(part))) for part in scorer.split(renders, size)]
    combined = scorer.combine(parts[::-1], renders, 1.0)
    combined.provenance = whole.provenance
    assert combined == whole
    assert whole.null_views["flicker"] == 1 and whole.notes[0].startswith("2 of 5 renders were JPEG")


def test_slices_that_do_not_make_one_whole_are_refused(job):
    scorer, renders = job
    first, second = map(scorer.score_slice, scorer.split(renders, 3))
    for parts in ([first], [first, first, second]):
        with pytest.raises(ChargeError, match="each of the 5 test views once"):
            scorer.combine(parts, renders, 1.0)
    with pytest.raises(ChargeError, match="different LPIPS weights"):
        scorer.combine([first, replace(second, lpips_network={"checksum": "other"})], renders, 1.0)
