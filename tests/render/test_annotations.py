"""Real Cycles against closed-form geometry, at the tolerances that the manual promises."""

import msgspec
import numpy as np
import pytest
from closed_form import FLYING_CARD, Square, trace

from charge.geometry.rig import Rig
from charge.geometry.rig_settings import RigSettings

# Low enough for the horizon, the sky and the floor at a grazing angle to show.
LOW_RIG = RigSettings(centre=(0, 0, 0.7), radius=3, azimuth=-80, elevation=8)
MOVING = "MonoSplineFast,MonoSplineFast_Orbital"


def assert_exact(scene, view, squares, dynamic, with_uv=True):
    manifest, camera = scene.manifest, view.camera
    settings = msgspec.convert(manifest.rig, RigSettings)
    rig = Rig(settings, camera.width, camera.height, scene.fps, manifest.shot_frames)
    neighbours = {
        key: (rig.cameras[view.camera_name].at(view.frame + step), view.time + step / scene.fps)
        for key, step in (("flow_forward", 1), ("flow_backward", -1))
    }
    truth = trace(squares, camera, view.time, neighbours)
    sure = truth["sure"]
    assert sure.mean() > 0.98
    names = np.array(["sky", *(manifest.objects[id_].name for id_ in sorted(manifest.objects))], object)
    assert (names[view.segmentation()] == truth["name"])[sure].all()
    assert (view.dynamic_mask() == np.isin(truth["name"], dynamic))[sure].all()
    np.testing.assert_allclose(view.depth()[sure], truth["depth"][sure], rtol=1e-4)
    for name, tolerance in {"normals": 0.01, "flow_forward": 0.01, "flow_backward": 0.01}.items():
        np.testing.assert_allclose(
            getattr(view, name)()[sure], truth[name][sure], atol=tolerance, err_msg=name
        )
    if with_uv:
        np.testing.assert_allclose(view.uv()[sure], truth["uv"][sure], atol=1e-4)
    return truth


def assert_card_exact(scene):
    task = scene.task("mono-spline-fast")
    for view in [*task.train, *task.test]:
        truth = assert_exact(scene, view, FLYING_CARD, ["Card"])
        assert set(truth["name"].ravel()) == {"sky", "Floor", "Card"}
        sky_flow = np.abs(view.flow_forward()[truth["name"] == "sky"]).max()
        assert sky_flow > 0.05 if view.camera_name.startswith("Mono") else sky_flow == 0


@pytest.mark.parametrize("frames", [slice(0, 2), slice(14, 17), slice(32, None)], ids=str)
def test_every_modality_is_exact_from_fixed_and_moving_cameras(render, frames):
    scene = render("card", frames=frames, cameras=f"{MOVING},DenseTest_01_0[12]", rig=LOW_RIG)
    assert scene.manifest.shot_frames == 33
    assert [view.frame for view in scene.task("mono-spline-fast").train] == list(range(33)[frames])
    assert_card_exact(scene)


@pytest.mark.parametrize(
    ("shot", "options"),
    [
        ("card", {"size": (2048, 858), "cameras": MOVING}),
        ("card", {"size": (75, 131), "fps": 10, "frames": slice(1, 2)}),
        ("card_ntsc", {}),
        ("card_centimetres_60fps", {}),
        ("card_in_a_film", {}),
        ("card_in_fog_behind_cutouts", {}),
        ("card_of_black_materials", {}),
        ("card_beside_a_cutout_by_index", {}),
        ("card_linked_under_a_sky", {}),
    ],
    ids=str,
)
def test_they_stay_exact(render, shot, options):
    defaults = {"frames": slice(5, 6), "cameras": f"{MOVING},DenseTest_01_01", "rig": LOW_RIG}
    assert_card_exact(render(shot, **defaults | options))


def test_every_way_of_moving_gives_true_flow_and_its_own_id(render):
    def tile(name, x, speed):
        return Square(name, 0.2, lambda t: (x, 0, speed * t), lambda t: (np.pi / 2, 0, 0))

    rising = {"Constraint": -2, "Shape key": -1.5, "Armature": -1, "Nodes": -0.5}
    rising |= {"Moving copy/Instanced/0": 0, "Node instances/Node instances/1.0": 1.5}
    resting = {"Still copy/Instanced/0": 0.5, "Node instances/Node instances/0.0": 1, "Late": 2}
    squares = [tile(name, x, 1.2) for name, x in rising.items()] + [tile(*it, 0) for it in resting.items()]
    task = (scene := render("risers", frames=slice(5, 7), cameras=f"{MOVING},DenseTest_01_01")).task(
        "mono-spline-fast"
    )
    for view in [*task.train, *task.test]:
        # `Late` is dynamic although it first moves long after this slice.
        truth = assert_exact(scene, view, squares, [*rising, "Late"], with_uv=False)
        assert set(truth["name"].ravel()) == {"sky", *rising, *resting}


def test_unbaked_physics_moves_between_its_own_frames(render, shots):
    rig = RigSettings(centre=(0, 0, 1.8), radius=5, azimuth=-90, elevation=0)
    scene = render("physics", frames=slice(16, 21), size=(512, 216), rig=rig)
    views = scene.task("dense").train
    focal_px, names = views[0].camera.K[1, 1], set()
    for id_ in np.unique(views[0].segmentation())[1:]:
        name = scene.manifest.objects[id_].name
        names.add(name.split("/")[0])
        masks = [view.segmentation() == id_ for view in views]
        flows = [np.median(view.flow_forward()[mask, 1]) for view, mask in zip(views, masks, strict=True)]
        # Four of our frames are the source's fifth interval, in which free fall averages 4.5 g / 24.
        # Blender's cloth takes a second to be √1000 frames, whatever the rate.
        speed = {"Simulation zone": 1.2, "Cloth": 9.81 * 4.5 * 24 / 1000}.get(name, 9.81 * 4.5 / 24)
        expected_px = focal_px * speed / 96 / np.median(views[0].depth()[masks[0]])
        np.testing.assert_allclose(flows[:4], expected_px, rtol=0.2, err_msg=name)  # none is held
        assert np.mean(flows[:4]) == pytest.approx(expected_px, rel=0.1), name
        rows = [np.nonzero(mask)[0].mean() for mask in masks]
        assert rows[-1] - rows[0] == pytest.approx(sum(flows[:4]), abs=1), name
        assert views[0].dynamic_mask()[masks[0]].all()
    assert names == {"Rigid body", "Cloth", "Emitter", "Simulation zone"}
    assert not list(shots.glob("blendcache_physics/*"))


def test_flow_that_blender_cannot_give_is_nan(render):
    scene = render("changing", frames=slice(1, 3))
    before, after = scene.task("dense").train

    def unknown(view, flow):
        ids, is_nan = view.segmentation(), np.isnan(flow).any(axis=-1)
        assert (np.isin(ids, ids[is_nan]) == is_nan).all()
        return {scene.manifest.objects[id_].name.split("/")[0] for id_ in np.unique(ids[is_nan])}

    assert unknown(before, before.flow_backward()) == unknown(after, after.flow_forward()) == set()
    assert unknown(before, before.flow_forward()) == {"Remeshed", "Renumbered", "Vanishing"}
    assert unknown(after, after.flow_backward()) == {"Remeshed", "Renumbered"}


def test_a_moving_shadow_changes_colour_but_is_not_dynamic(render):
    views = (
        render("card", frames=slice(None), fps=3, samples=8, rig=RigSettings(radius=6)).task("dense").train
    )
    still = ~views[0].dynamic_mask() & ~views[1].dynamic_mask()
    assert np.abs(views[0].rgb().astype(int) - views[1].rgb())[still].max() > 20
    assert not views[0].flow_forward()[still].any()


def test_rgb_is_aligned_with_the_annotations_under_the_shots_own_sky(render):
    scene = render("card_linked_under_a_sky", rig=LOW_RIG, samples=16)
    (view,) = scene.task("dense").train
    assert not scene.manifest.render["neutral_lighting"]
    sky = np.isinf(view.depth())
    assert np.abs(np.median(view.rgb()[sky], axis=0) - (0, 0, 255)).max() <= 2
    is_dark, is_card = view.rgb()[..., 2] < 200, view.dynamic_mask()
    assert (is_dark != is_card).mean() < 0.02
    np.testing.assert_allclose(np.argwhere(is_dark).mean(axis=0), np.argwhere(is_card).mean(axis=0), atol=0.3)


def test_the_view_transform_is_recorded_and_changes_rgb_only(render):
    plain, film = (render(shot, out=shot, rig=LOW_RIG) for shot in ("card", "card_in_a_film"))
    transform = film.manifest.render["view_transform"]
    assert (transform["view_transform"], transform["exposure"]) == ("Standard", -1)
    (a,), (b,) = plain.task("dense").train, film.task("dense").train
    srgb_of_half_the_neutral_sky = 255 * (1.055 * (0.55 / 2) ** (1 / 2.4) - 0.055)
    assert np.median(b.rgb()[np.isinf(b.depth())]) == pytest.approx(srgb_of_half_the_neutral_sky, abs=1)
    assert np.abs(a.rgb().astype(int) - b.rgb()).mean() > 5
    assert np.array_equal(a.normals(), b.normals()) and np.array_equal(a.depth(), b.depth())
