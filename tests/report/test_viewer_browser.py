"""The viewer in Chromium. The tests wait for states and not for times, so a slow machine passes too."""

import base64
import io
from contextlib import contextmanager
from functools import partial
from time import monotonic

import numpy as np
import pytest
from PIL import Image
from viewer_parts import Tracer, run_tracer
from viser.transforms import SO3

import charge
from charge.geometry.camera import Camera

pytestmark = pytest.mark.browser
PATIENCE_S = 120
LAPTOP = {"viewport": {"width": 760, "height": 360}}
PHONE = {"viewport": {"width": 320, "height": 560}, "is_mobile": True, "has_touch": True}


@contextmanager
def opened(browser, viewer, **device):
    """A page that must log no error, and ask no other address for anything."""
    problems = []
    with viewer, browser.new_page(**device) as page:
        page.set_default_timeout(1000 * PATIENCE_S)
        own = viewer.url, "data:", "blob:"
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        page.goto(viewer.url)
        # viser's warning that WebGL runs in software would cover the 3D view.
        page.add_style_tag(content=".mantine-Notifications-root { display: none }")
        page.wait_for_selector(".charge-heading")
        yield page
        assert not problems


def until(page, condition):
    deadline = monotonic() + PATIENCE_S
    while not condition():
        assert monotonic() < deadline
        page.wait_for_timeout(100)


def decoded(uri):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("RGB"))


def picture(page, caption):
    return decoded(page.locator(f"img[alt^='{caption}']").first.get_attribute("src"))


def canvas(page, selector):
    return decoded(page.locator(selector).evaluate("canvas => canvas.toDataURL()"))


def heading(page):
    return page.locator(".charge-heading").first.text_content()


def go_to(page, frame):
    page.locator(".mantine-NumberInput-input:visible").fill(str(frame))


def eye_of(viewer, size):
    """The browser's camera, in the world."""
    (eye,) = (client.camera for client in viewer._server.get_clients().values())
    return viewer._exhibit.stage.camera(SO3(eye.wxyz).as_matrix(), eye.position, eye.fov, size)


def test_clicking_a_camera_shows_its_modalities_at_the_sliders_frame(browser, moving_scene):
    view = charge.open_scene(moving_scene).task("dense").train[3]
    viewer = charge.view(moving_scene, port=0, block=False)
    with opened(browser, viewer, **LAPTOP) as page:
        assert page.title() == f"{moving_scene.name} · Charge"
        assert page.locator(".tabler-icon-share").count() == 0
        until(page, lambda: canvas(page, "canvas[data-engine]").any(axis=2).mean() > 0.1)
        assert view.camera_name not in heading(page)

        def click_camera():
            box = page.locator("canvas[data-engine]").bounding_box()
            inside = view.camera.position + 0.1 * view.camera.world_from_camera[:3, 2]
            page.mouse.click(*eye_of(viewer, (box["width"], box["height"])).project(inside)[0].tolist())
            page.wait_for_timeout(300)
            return view.camera_name in heading(page)

        until(page, click_camera)
        go_to(page, view.frame)
        until(page, lambda: np.array_equal(picture(page, "RGB"), view.rgb()))
        assert page.locator("figcaption").all_text_contents() == ["RGB", "Depth", "Dynamic mask"]
        page.get_by_role("button", name="Play").click()
        until(page, lambda: f"frame {view.frame} " not in heading(page))
        page.get_by_role("button", name="Pause").click()
        page.get_by_role("button", name="Play").wait_for()


def test_a_model_is_drawn_from_the_viewpoint_between_frames_beside_the_truth(browser, moving_scene, tmp_path):
    result = run_tracer(moving_scene, tmp_path)
    tests = charge.open_scene(moving_scene).task("dense").test
    viewer = charge.view(moving_scene, tmp_path, port=0, block=False, method=Tracer)
    with opened(browser, viewer, **LAPTOP) as page:
        go_to(page, 4.5)
        until(page, lambda: "frame 4 " in heading(page))
        view = next(view for view in tests if view.frame == 4 and view.camera_name in heading(page))

        def shows_model_from(camera_of_size):
            shown = canvas(page, "#charge-model")
            return (shown == Tracer().render(camera_of_size(shown.shape[1::-1]), 4.5 / 96)).mean() > 0.99

        def test_camera(size):
            focal = view.camera.K[1, 1] * size[1] / view.camera.height
            K = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
            return Camera(K, view.camera.world_from_camera, *size)

        until(page, lambda: shows_model_from(test_camera))
        until(page, lambda: np.array_equal(picture(page, "Truth"), view.rgb()))
        scored = next(row for row in result.views if row["name"] == view.name)
        assert f"PSNR {scored['psnr']:.2f} dB" in page.locator(".charge-pair").text_content()
        page.get_by_role("button", name="Overview").click()
        until(page, lambda: not np.allclose(eye_of(viewer, (1, 1)).position, view.camera.position, atol=0.5))
        until(page, lambda: shows_model_from(partial(eye_of, viewer)))


def test_a_phone_in_the_dark_shows_the_renders_of_a_run_without_a_model(browser, video_scene, tmp_path):
    charge.run("nearest", video_scene, "dense", tmp_path, metrics="psnr")
    viewer = charge.view(video_scene, tmp_path, port=0, block=False)
    with opened(browser, viewer, **PHONE, color_scheme="dark") as page:
        page.wait_for_selector("html[data-mantine-color-scheme=dark]")
        until(page, lambda: page.locator("canvas[data-engine]").bounding_box()["height"] < 300)
        assert page.locator(".charge-pair").bounding_box()["width"] == page.evaluate("innerWidth") == 320

        def shows_saved_render():
            saved = tmp_path / "renders" / heading(page).split()[0] / "frame_0000.png"
            return np.array_equal(picture(page, "nearest"), np.asarray(Image.open(saved)))

        until(page, shows_saved_render)
        page.locator(".charge-pair figure").first.tap()
        page.locator("#charge-zoom img[alt=Truth]").wait_for()
