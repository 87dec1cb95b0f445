"""Files as other people save them, and where the rig goes in them."""

import json
import shutil

import msgspec
import numpy as np
import pytest
from PIL import Image

import charge
from charge import ChargeError, Shot
from charge.geometry.rig_settings import RigSettings
from charge.render.blender.shots import SETS, SHOTS
from charge.render.job import as_rig_settings


def middle_view(scene, position=0):
    return scene.task("dense").train[position]


def world_points(view, where):
    points = view.camera.lift(view.camera.pixel_centres()[where], view.depth()[where])
    return points[:, :3] / points[:, 3:]


def test_the_motion_just_fits_the_central_view(render):
    scene = render("card", frames=slice(None), fps=24, size=(256, 108))
    swept = np.argwhere(np.any([view.dynamic_mask() for view in scene.task("dense").train], axis=0))
    margins = np.array([swept.min(axis=0), (107, 255) - swept.max(axis=0)])
    assert 0 < margins.min() <= 3
    assert (scene.manifest.rig["azimuth"], scene.manifest.rig["elevation"]) == (-90, 20)


def test_the_rig_stands_on_the_side_of_the_shots_camera(render):
    assert render("card_in_a_film").manifest.rig["azimuth"] == pytest.approx(-45, abs=1)


def test_the_rig_moves_away_from_a_wall_that_would_hide_the_motion(render):
    scene = render("walled", cameras="*", size=(64, 27))
    views = [view for name in scene.task_names for view in [*scene.task(name).train, *scene.task(name).test]]
    assert min(view.dynamic_mask().sum() for view in views) > 0
    behind_the_wall = RigSettings(centre=(0, 0, 0.7), radius=5, azimuth=-90, elevation=20)
    with pytest.raises(ChargeError, match=r"Dense_02_02.*behind geometry.*charge rig"):
        render("walled", out="forced", rig=behind_the_wall)


def test_the_rig_closes_in_to_stay_inside_a_small_room(render):
    scene = render("boxed_in", cameras="Dense*", size=(64, 27))
    assert min(view.dynamic_mask().sum() for view in scene.task("dense").train) > 0


def test_a_still_body_between_moving_wheels_is_no_obstacle(render):
    rig = render("car").manifest.rig
    assert rig["radius"] > 3 and (rig["azimuth"], rig["elevation"]) == (-90, 20)


def test_a_written_rig_is_the_automatic_one_and_is_never_overwritten(render, shots, tmp_path):
    path = tmp_path / "rig.toml"
    preview = charge.write_rig(shots / "card.blend", path, size=(128, 54))
    assert np.asarray(Image.open(preview)).std() > 20
    assert as_rig_settings(path) == msgspec.convert(render("card").manifest.rig, RigSettings)
    assert all("#" in line for line in path.read_text().splitlines() if "=" in line)
    edited = "\ufefflens_mm = 70\r\n[dense]\r\nrows = 3\r\n".encode()
    path.write_bytes(edited)
    charge.write_rig(shots / "card.blend", path, size=(128, 54))
    assert path.read_bytes() == edited
    scene = render("card", out="edited", rig=path)
    assert middle_view(scene).camera.K[0, 0] == pytest.approx(128 * 70 / 36)
    assert scene.manifest.task_cameras["dense"] == (15, 8)


def test_a_static_scene_is_framed_without_its_ground_and_another_scene_can_be_chosen(render, shots):
    still = render("two_scenes")
    assert still.manifest.rig["centre"] == [3, 0, 0.5] and not middle_view(still).dynamic_mask().any()
    action = render(Shot(shots / "two_scenes.blend", scene="Action"), out="action")
    assert action.manifest.shot_frames == 33 and middle_view(action).dynamic_mask().any()


@pytest.mark.parametrize("name", ["two_clips.blend", "two clips [é].glb", "two_clips.gltf"])
@pytest.mark.parametrize(("clip", "frames", "heading"), [("Left", 25, (-1, 0)), ("Up", 49, (0, -1))])
def test_a_clip_is_chosen_by_name(render, shots, name, clip, frames, heading):
    scene = render(Shot(shots / name, clip=clip), frames=slice(12, 13))
    view = middle_view(scene)
    flow = view.flow_forward()[view.dynamic_mask()].mean(axis=0)
    assert scene.manifest.shot_frames == frames and scene.manifest.render["neutral_lighting"]
    np.testing.assert_allclose(flow / np.linalg.norm(flow), heading, atol=0.15)


def test_what_a_gltf_clip_does_not_animate_keeps_its_own_pose(render, shots, tmp_path):
    """The first clip scales the 40 m cube to nothing at its start, and the chosen one leaves scale alone."""
    document = json.loads((shots / "two_clips.gltf").read_text())
    first, second = document["animations"]
    first["channels"][0]["target"]["path"] = "scale"
    (tmp_path / "model.gltf").write_text(json.dumps(document))
    shutil.copy(shots / "two_clips.bin", tmp_path)
    view = middle_view(render(Shot(tmp_path / "model.gltf", clip=second["name"])))
    assert np.ptp(world_points(view, view.dynamic_mask())[:, 0]) == pytest.approx(40, abs=2)


@pytest.mark.parametrize("surroundings", ["courtyard", "still.blend"])
def test_a_model_stands_on_the_ground_of_a_set_at_the_given_height(render, shots, surroundings):
    set_ = surroundings if surroundings in SETS else shots / surroundings
    shot = Shot(shots / "two clips [é].glb", clip="Left", height=0.8, set=set_, sky=shots / "sky.hdr")
    view = middle_view(render(shot, size=(256, 108)))
    model_z, set_z = (world_points(view, mask)[:, 2] for mask in (view.dynamic_mask(), np.s_[-1, :50]))
    assert np.ptp(model_z) == pytest.approx(0.8, abs=0.03)
    assert np.median(set_z) == pytest.approx(model_z.max() - 0.8, abs=0.02)


def test_scripts_run_only_in_a_trusted_file(render, shots):
    with pytest.raises(ChargeError, match=r"'lift\(frame\)' of Scripted.location.*--trusted"):
        render("scripted")
    assert not (shots / "script ran").exists()
    view = middle_view(render(Shot(shots / "scripted.blend", trusted=True)))
    assert (view.flow_forward()[view.dynamic_mask(), 1] < -0.1).all() and view.dynamic_mask().any()


def test_missing_files_stop_the_render_unless_allowed(render, shots, tmp_path):
    with pytest.raises(ChargeError, match=r"textures.paint\.png.*--allow-missing") as refusal:
        render("lost_texture")
    assert "unused" not in str(refusal.value)
    scene = render(Shot(shots / "lost_texture.blend", allow_missing=True))
    assert scene.manifest.render["missing_files"] == ["paint.png"]
    assert str(shots) not in (scene.root / "charge.json").read_text()


def test_a_missing_or_changed_library_is_noticed(render, shots, tmp_path):
    for name in ("card_linked_under_a_sky.blend", "sky.hdr"):
        shutil.copy(shots / name, tmp_path)
    shot = tmp_path / "card_linked_under_a_sky.blend"
    with pytest.raises(ChargeError, match=r"library .*library\.blend"):
        render(shot)
    shutil.copy(shots / "library.blend", tmp_path)
    render(shot)
    with (tmp_path / "library.blend").open("ab") as library:
        library.write(b"\0" * 8)
    with pytest.raises(ChargeError, match="files have changed"):
        render(shot)


def test_a_bake_on_disk_is_used_and_its_loss_is_noticed(render, shots, tmp_path):
    view = middle_view(render("baked_on_disk", frames=slice(5, 6)))
    assert view.flow_forward()[view.dynamic_mask(), 1].min() > 0.01
    with pytest.raises(ChargeError, match="blendcache_baked_on_disk, which is missing"):
        render(Shot(shutil.copy(shots / "baked_on_disk.blend", tmp_path)), out="lost")


@pytest.mark.parametrize("name", SHOTS)
def test_a_built_in_shot_is_long_clear_and_moving(render, name):
    scene = render(Shot(name), samples=2)
    view = middle_view(scene)
    assert scene.manifest.shot_frames >= 93 and not scene.manifest.render["blocked_cameras"]
    assert np.isfinite(view.depth()).mean() > 0.7 and view.rgb().std() > 20
    assert np.isfinite(view.flow_forward()).all()
    assert np.abs(view.flow_forward()[view.dynamic_mask()]).max() > 0.1
