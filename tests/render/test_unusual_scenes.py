"""Blender's rarer means of moving things, judged by the speed that their flow shows."""

import numpy as np
import pytest

from charge import ChargeError
from charge.geometry.rig_settings import RigSettings

FRONT = RigSettings(centre=(0, 0, 0), radius=5, azimuth=-90, elevation=0)


@pytest.fixture(scope="module")
def shots(build_shots):
    return build_shots("unusual_scenes.py")


def upward_speeds(scene):
    """In m/s, for each object, by the forward and the backward flow of all its pixels."""
    (view,) = scene.task("dense").train
    ids, speeds = view.segmentation(), {}
    for id_ in np.unique(ids)[1:]:
        mask = ids == id_
        assert view.dynamic_mask()[mask].all()
        rise_px = np.array([-view.flow_forward()[mask, 1], view.flow_backward()[mask, 1]])
        name = scene.manifest.objects[id_].name.removeprefix("Copy/").split("/")[0]
        speeds[name] = rise_px * view.depth()[mask] / view.camera.K[1, 1] * scene.fps
    return speeds


def test_rare_ways_of_moving_give_true_flow_and_their_own_ids(render):
    speeds = upward_speeds(render("rare_risers", frames=slice(5, 6), rig=FRONT))
    assert set(speeds) == {"Vertices", "Boolean", "Keyed index", "Same keyed index", "Keyed holdout", "Text"}
    for name, speed in speeds.items():
        np.testing.assert_allclose(speed, 1.2, rtol=0.01, err_msg=name)


@pytest.mark.parametrize("shot", ["sheets", "sheets_instanced", "sheets_remapped"])
def test_cloth_and_soft_bodies_fall_between_their_own_frames(render, shot):
    speeds = upward_speeds(render(shot, frames=slice(18, 19), rig=FRONT))
    assert set(speeds) == {"Cloth", "Soft body"}
    # This is the source's fifth interval. Both solvers take a second to be about √1000 frames.
    for name, speed in speeds.items():
        np.testing.assert_allclose(speed, -9.81 * 4.5 * 24 / 1000, rtol=0.1, err_msg=name)


def test_elusive_motion_is_dynamic_and_its_flow_is_nan_where_unknown(render):
    speeds = upward_speeds(render("elusive", rig=FRONT))
    unknown = {name: np.isnan(speed).mean(axis=1).tolist() for name, speed in speeds.items()}
    assert unknown == {"Points": [1, 1], "Vanishing": [1, 0], "Propeller": [0, 0]}


def test_a_black_picture_is_pointed_out_once(render, capfd):
    render("unlit_room", rig=FRONT)
    assert " ".join("".join(capfd.readouterr()).split()).count("is black") == 1


def test_more_objects_than_blender_can_number_are_refused(render):
    with pytest.raises(ChargeError, match="can tell 32,767 apart"):
        render("crowded")
