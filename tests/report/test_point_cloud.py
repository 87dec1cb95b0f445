import numpy as np
from PIL import Image
from tiny_scene import FOCAL_PX, HEIGHT, MASK, WALL_M, WIDTH, truth

import charge
from charge.data.modalities import write_modality
from charge.report.point_cloud import point_cloud, view_points


def test_points_lie_on_the_wall_with_their_pixels_colour(tiny_scene):
    view = charge.open_scene(tiny_scene).task("dense").train[0]
    cloud = view_points(view, 500)
    x, y, z = (cloud.positions - view.camera.position).T
    columns, rows = FOCAL_PX * x / y + WIDTH / 2 - 0.5, HEIGHT / 2 - FOCAL_PX * z / y - 0.5
    assert len(cloud) == 500
    np.testing.assert_allclose(y, WALL_M)
    np.testing.assert_allclose([rows, columns], np.rint([rows, columns]), atol=1e-9)
    at = tuple(np.rint([rows, columns]).astype(int))
    assert (cloud.colours == truth(view.camera_name, view.frame)[at]).all()
    assert (cloud.dynamic == MASK[at]).all()


def test_the_sky_and_a_sensors_holes_give_no_points(tiny_scene):
    view = charge.open_scene(tiny_scene).task("dense").train[0]
    depth_z = np.full((HEIGHT, WIDTH), 2.0)
    depth_z[:3] = [[np.inf], [np.nan], [0]]
    write_modality(view.path(), "depth", depth_z)
    cloud = view_points(view, 10**6)
    assert len(cloud) == (HEIGHT - 3) * WIDTH
    np.testing.assert_allclose(cloud.spacings, 2 / FOCAL_PX)
    Image.fromarray(np.zeros_like(MASK)).save(view.path("dynamic_mask"))
    assert len(view_points(view, 100, only_dynamic=True)) == 0


def test_the_count_is_shared_by_the_views_that_have_depth(tiny_scene):
    views = charge.open_scene(tiny_scene).task("dense", slice(0, 1)).train
    for view in views:
        assert len(point_cloud(views, 100)) == 100
        view.path("depth").unlink()
    assert point_cloud(views).positions.shape == (0, 3)
