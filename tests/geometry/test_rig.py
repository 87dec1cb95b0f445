"""The rig against the figures that define it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from charge import ChargeError
from charge.geometry import trajectories
from charge.geometry.rig import MONO_TRAJECTORIES, Rig
from charge.geometry.rig_settings import DenseSettings, MonoSettings, RigSettings, SparseSettings
from charge.geometry.sphere import Sphere, fitting_radius

CENTRE = np.array([1.0, -2.0, 0.5])
PLACED = RigSettings(tuple(CENTRE), 2.0, 40.0, 20.0, sparse=SparseSettings(azimuth_offset=35.0))
quick = settings(max_examples=15, deadline=None, derandomize=True)


def make(frames=96, **changes):
    return Rig(replace(PLACED, **changes), 2048, 858, 96, frames)


def positions(rig, name, frames):
    return np.array([rig.cameras[name].at(frame).position for frame in range(-1, frames + 1)])


def angles(points):
    """Azimuth and elevation, from Dense's middle."""
    x, y, z = (np.array(points) - CENTRE).T
    return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]).T - (40, 20)


def angles_of(rig, names):
    return angles([rig.cameras[name].at(0).position for name in names])


def test_eighty_level_cameras_look_at_the_centre():
    rig = make()
    assert len(rig.cameras) == 80
    for name, rig_camera in rig.cameras.items():
        camera = rig_camera.at(17)
        axes = camera.world_from_camera[:3, :3]
        np.testing.assert_allclose(axes.T @ axes, np.eye(3), atol=1e-12)
        assert np.linalg.det(axes) > 0 and abs(axes[2, 0]) < 1e-12 and axes[2, 1] < 0
        assert camera.K[0, 0] == camera.K[1, 1] == pytest.approx(2048 * 35 / 36)
        if not name.endswith("x"):
            np.testing.assert_allclose(camera.project(CENTRE)[0], (1024, 429))
        if not name.endswith(("x", "Orbital")):
            assert np.linalg.norm(camera.position - CENTRE) == pytest.approx(2)


def test_dense_is_a_grid_with_test_cameras_in_its_cells():
    rig = make()
    train, test = (angles_of(rig, names) for names in rig.tasks["dense"])
    np.testing.assert_allclose(
        train, [(a, e) for e in range(-12, 13, 6) for a in range(-20, 21, 10)], atol=1e-9
    )
    np.testing.assert_allclose(
        test, [(a, e) for e in range(-9, 10, 6) for a in range(-15, 16, 10)], atol=1e-9
    )


def test_sparse_sets_nest_and_their_test_cameras_reach_beyond_them():
    rig = make()
    (three, test), (six, _), (nine, _) = (rig.tasks[f"sparse-{n}"] for n in (3, 6, 9))
    assert (three, six, len(nine), len(test)) == (nine[:3], nine[:6], 9, 10)
    for names, reach in ((three, 0), (nine, 0), (test, 10)):
        found = angles_of(rig, names)
        np.testing.assert_allclose(found.min(axis=0), (10 - reach, -10 - reach))
        np.testing.assert_allclose(found.max(axis=0), (60 + reach, 10 + reach))
    fixed = angles_of(rig, [name for name, camera in rig.cameras.items() if not camera.moves])
    assert np.sort(np.linalg.norm(fixed[:, None] - fixed, axis=-1), axis=1)[:, 1].min() > 1


@quick
@given(radius=st.floats(0.8, 300), seed=st.integers(0, 1000))
def test_hand_held_cameras_keep_their_speed_within_denses_span(radius, seed):
    rig = make(frames=653, radius=radius, mono=MonoSettings(seed=seed))
    for name in MONO_TRAJECTORIES.values():
        path = positions(rig, name, 653)
        speeds = np.linalg.norm(np.diff(path, axis=0), axis=1) * 96
        np.testing.assert_allclose(speeds, 0.5 if name.endswith("Fast") else 0.15, rtol=0.01)
        np.testing.assert_allclose(np.linalg.norm(path - CENTRE, axis=1), radius)
        assert (np.abs(angles(path)) <= np.array([20, 12]) + 1e-9).all()
        np.testing.assert_allclose(angles(path)[1], 0, atol=1e-9)


def test_the_spline_passes_through_most_dense_positions_and_near_all():
    rig = make(frames=1400)
    dense = np.array([rig.cameras[name].at(0).position for name in rig.tasks["dense"][0]])
    gaps_m = np.linalg.norm(dense[:, None] - positions(rig, "MonoSplineFast", 1400), axis=-1).min(axis=1)
    assert (gaps_m < 0.003).sum() >= 15 and gaps_m.max() < 0.1  # half the gap between rows


def test_a_random_walk_is_smooth_seeded_and_independent_of_the_shots_length():
    path = positions(make(frames=653), "MonoRandomWalkFast", 653)
    headings = np.diff(path, axis=0) * 96 / 0.5
    assert np.degrees(np.linalg.norm(np.diff(headings, axis=0), axis=1)).max() < 20
    assert np.array_equal(positions(make(frames=20), "MonoRandomWalkFast", 20), path[:22])
    assert not np.allclose(positions(make(mono=MonoSettings(seed=1)), "MonoRandomWalkFast", 96), path[:98])


def test_mono_is_tested_on_the_central_four_three_baselines_and_an_orbit():
    rig = make(frames=200)
    (train,), test = rig.tasks["mono-random-walk-slow"]
    assert test[:4] == ["DenseTest_01_01", "DenseTest_01_02", "DenseTest_02_01", "DenseTest_02_02"]

    def relative(role, frame):
        other = rig.cameras[f"{train}_{role}"].at(frame).world_from_camera
        return rig.cameras[train].at(frame).camera_from_world @ other

    for role, x in (("Left1x", -0.065), ("Right1x", 0.065), ("Right2x", 0.13)):
        np.testing.assert_allclose(relative(role, 50) - np.eye(4), np.eye(4, k=3) * x, atol=1e-12)
    orbit = [relative("Orbital", frame)[:3, 3] for frame in (0, 48, 96, 192)]
    np.testing.assert_allclose(orbit, [(0.13, 0, 0), (0, -0.13, 0), (-0.13, 0, 0), (0.13, 0, 0)], atol=1e-12)


@quick
@given(rows=st.integers(3, 8), columns=st.integers(3, 8))
def test_any_grid_works(rows, columns):
    rig = make(frames=5, dense=DenseSettings(rows, columns))
    assert [len(names) for names in rig.tasks["dense"]] == [rows * columns, (rows - 1) * (columns - 1)]
    assert np.isfinite(positions(rig, "MonoSplineFast", 5)).all()


def test_a_camera_over_the_pole_is_refused():
    with pytest.raises(ChargeError, match="92° of elevation"):
        make(elevation=80)


@quick
@given(seed=st.integers(0, 1000))
def test_from_the_fitting_radius_the_points_touch_the_images_edge(seed):
    points = CENTRE + np.random.default_rng(seed).normal(size=(30, 3)) * (3, 1, 0.5)
    radius = fitting_radius(
        points, Sphere(CENTRE, 1, np.array([40, 20])), np.array([1, 858 / 2048]) * 18 / 35
    )
    pixels, _ = make(radius=radius).central_camera.project(points)
    assert np.abs(pixels / (1024, 429) - 1).max() == pytest.approx(1)


def test_a_path_of_endless_turns_is_refused(monkeypatch):
    monkeypatch.setattr(trajectories, "_MOST_WAYPOINTS", 100)
    with pytest.raises(ChargeError, match=r"travel 0\.5 m, at 1e-06 m.*--height"):
        make(radius=1e-6).cameras["MonoSplineFast"].at(0)
