"""Pictures of real scenes and renders, and the pages in Chromium."""

import functools
import http.server
import io
import json
import re
import shutil
import threading

import av
import numpy as np
import pytest
from made_results import AWKWARD_NAMES, write_result
from painted_scene import write_painted_scene
from PIL import Image

import charge
from charge.data.files import write_json
from charge.data.manifest import Manifest, write_manifest
from charge.data.modalities import write_modality
from charge.report.pictures import TEST_COLOUR, TRAIN_COLOUR, modality_tiles
from charge.report.site import budget
from charge.report.site.images import ERROR_COLOURS

PATCH = np.s_[8:18, 36:48]
WORST = "test_1", 2


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A scene with 3 px of flow, and two methods that are wrong in one patch, most of all in one view."""
    root = tmp_path_factory.mktemp("work")
    write_painted_scene(root / "scene", frames=range(4), train=[(-12, 7), (12, 14)])
    write_manifest(root / "scene", Manifest(charge_version="0", fps=96, shot_frames=4))
    task = charge.open_scene(root / "scene").task("dense")
    for view in task.test:
        write_modality(view.path(), "flow_forward", np.full((40, 64, 2), (3, 0), np.float32))
    for method, levels in (("good", 8), ("poor", 16)):
        for view in task.test:
            rgb, wrong = view.rgb(), levels * (2 if (view.camera_name, view.frame) == WORST else 1)
            rgb[PATCH] = np.where(rgb[PATCH] > 127, rgb[PATCH] - wrong, rgb[PATCH] + wrong)
            write_modality(root / method / "renders" / view.name, "rgb", rgb)
        result = charge.score(task, root / method / "renders", metrics="psnr,fov_overlap")
        write_json(root / method / "result.json", result)
    return root


@pytest.fixture(scope="module")
def site(work, tmp_path_factory):
    root = tmp_path_factory.mktemp("site #1 é")
    for place, name in enumerate(AWKWARD_NAMES):
        write_result(root / "runs", name, AWKWARD_NAMES[0], "sparse-3", psnr=9.0 + place)
    return charge.write_report([work, root / "runs"], root / "site").parent


def data_of(page, part):
    return json.loads(re.search(rf'class="card {part}">\s*<script[^>]*>(.*?)</script>', page.read_text())[1])


def views_of(site):
    return data_of(next(site.glob("compare/scene-*")), "compare")


def pixels(path):
    return np.asarray(Image.open(path))


def test_the_worst_view_is_shown_with_its_true_pixels_and_error(work, site):
    view = next(view for view in views_of(site) if view["reason"] == "Worst on average")
    truth, good, poor = view["pictures"]
    assert view["name"] == "test_1, frame 2" and (good["label"], poor["label"]) == ("good", "poor")
    assert np.array_equal(pixels(site / truth["image"]), pixels(work / "scene/Dense/test_1/frame_0002.png"))
    assert np.array_equal(pixels(site / poor["image"]), pixels(work / "poor/renders/test_1/frame_0002.png"))
    levels = np.zeros((40, 64), int)
    levels[PATCH] = 64  # an error of 16, where 64 is full scale
    assert np.array_equal(pixels(site / good["error_map"]), ERROR_COLOURS[levels])
    assert 36 < 64 * view["focus"][0] < 48 and 8 < 40 * view["focus"][1] < 18
    assert not good["warning"] and view["best"] == 1


def test_the_plot_over_time_holds_each_frames_mean(site):
    [plot] = data_of(next(site.glob("compare/scene-*")), "plot")
    usual_db = 10 * np.log10(255**2 / (8**2 * 120 / 2560))
    assert plot["series"][0]["x"] == [0, 1, 2, 3]
    assert plot["series"][0]["y"]["psnr"] == pytest.approx(usual_db - np.array([0, 0, 3.0103, 0]), abs=1e-3)


def test_the_video_has_every_frame(site):
    with av.open(next(site.rglob("*.mp4"))) as video:
        assert len(list(video.decode(video=0))) == 4


def test_the_data_sets_page_has_modalities_rigs_and_flow(site):
    page = site / "dataset.html"
    assert re.findall("<figcaption>(.*?)<", page.read_text())[1:] == [
        *("RGB", "Depth", "Forward flow", "Dynamic mask"),
        "Dense: 2 training and 2 test cameras",
    ]
    [series] = data_of(page, "plot")[0]["series"]
    assert series["x"] == pytest.approx([8**0.5, 4], abs=1e-3) and series["y"]["share"] == [100, 100]
    rig = pixels(next(site.rglob("rig-Dense*"))).astype(int)
    for colour in (TRAIN_COLOUR, TEST_COLOUR):
        assert (abs(rig - colour).max(axis=-1) < 25).sum() > 50


def test_a_hole_in_depth_is_painted_as_the_sky(tiny_scene):
    view = charge.open_scene(tiny_scene).task("dense").test[0]
    depth_z = view.depth()
    depth_z[0, :2] = np.nan, np.inf
    write_modality(view.path(), "depth", depth_z)
    hole, sky, wall = dict(modality_tiles(view))["Depth"][0, :3].tolist()
    assert hole == sky != wall


def test_pictures_follow_a_move_and_survive_losses(work, tmp_path):
    def report():
        return views_of(charge.write_report(moved, tmp_path / "site").parent)[1]

    moved = shutil.copytree(work, tmp_path / "moved")
    for path in moved.glob("*/result.json"):
        path.write_text(path.read_text().replace(str(work), "/gone"))
    shutil.copy(moved / "good/renders/test_1/frame_0002.png", moved / "poor/renders/test_1/frame_0002.png")
    assert [bool(picture["warning"]) for picture in report()["pictures"]] == [False, False, True]
    shutil.rmtree(moved / "scene")
    (moved / "poor/renders/test_1/frame_0002.png").write_bytes(b"cut")
    assert [(picture["label"], picture["error_map"]) for picture in report()["pictures"]] == [("good", "")]


def test_downscaled_and_renamed_renders_are_shown_as_scored(work, tmp_path):
    task = charge.open_scene(work / "scene").task("dense", downscale=2)
    renders = shutil.copytree(work / "good/renders", tmp_path / "renders")
    result = charge.score(task, renders, metrics="psnr")
    for number, row in enumerate(result.views):
        row["file"] = (renders / row["name"]).rename(renders / f"{number:05d}.png").name
    write_json(tmp_path / "result.json", result)
    view = views_of(charge.write_report(tmp_path / "result.json", tmp_path / "site").parent)[0]
    assert (
        view["size"] == [32, 20] and view["pictures"][1]["error_map"] and not view["pictures"][1]["warning"]
    )


def test_a_static_run_shows_its_novel_views(work, tmp_path):
    scored = json.loads((work / "poor/result.json").read_text())
    views = [{**row, "nvs_umeyama_psnr": row["psnr"]} for row in scored["views"]]
    provenance, scores = {"scene_path": str(work / "scene")}, {"auc_5": 1.0, "nvs_umeyama_psnr": 30.0}
    path = write_result(
        tmp_path, scene="scene", static=True, scores=scores, views=views, provenance=provenance
    )
    shutil.copytree(work / "poor/renders", path.parent / "renders/nvs_umeyama")
    worst = views_of(charge.write_report(path, tmp_path / "site").parent)[1]
    assert worst["name"] == "test_1, frame 2"
    assert worst["pictures"][1]["error_map"] and not worst["pictures"][1]["warning"]


@pytest.mark.parametrize(("pictures", "views", "videos"), [("auto", 2, 0), ("all", 3, 1)])
def test_a_large_report_shows_less_unless_all_is_asked(work, tmp_path, monkeypatch, pictures, views, videos):
    monkeypatch.setattr(budget, "_BUDGET_PIXELS", 1)
    charge.write_report(work, tmp_path, pictures=pictures)
    assert min(len(views_of(tmp_path)), 3) == views and len(list(tmp_path.rglob("*.mp4"))) == videos


@pytest.fixture
def visit(browser, site):
    """Opens a page, and at the end requires that nothing failed and nothing else was asked for."""
    faults, contexts = [], []

    def open_page(name, base=None, **options):
        base = base or site.as_uri()
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith((base, "data:", "blob:")) or faults.append(r.url))
        page.goto(f"{base}/{next(site.glob(name)).relative_to(site)}")
        page.evaluate("Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.mark.browser
@pytest.mark.parametrize(("width", "scheme"), [(1366, "light"), (360, "dark")])
def test_every_page_fits_the_screen_in_its_colours(visit, width, scheme):
    for name in ("index.html", "dataset.html", "compare/scene-*", "compare/img-*"):
        page = visit(name, viewport={"width": width, "height": 800}, color_scheme=scheme)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == width
        red = int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
        assert (red < 50) == (scheme == "dark")
        assert page.locator(".canvas svg path:not(.grid)").count() > 0


@pytest.mark.browser
def test_tables_sort_by_number_within_their_groups_and_names_stay_text(visit):
    page = visit("index.html")
    table = page.locator("#table4 table").first
    names = table.locator("th[scope=row]")
    table.get_by_role("button", name="PSNR↑").click()
    assert names.all_text_contents() == [*AWKWARD_NAMES[::-1], "4DGS quoted", "Ex4DGS quoted", "STG quoted"]
    table.get_by_role("button", name="PSNR↑").click()
    assert names.all_text_contents()[:7] == AWKWARD_NAMES
    assert table.locator(".best").all_text_contents() == ["15.00", "0.0667"]
    plot = page.locator(".plot").last
    assert sorted(plot.locator(".legend button").all_text_contents()) == sorted(AWKWARD_NAMES)
    plot.get_by_role("button", name="LPIPS").click()
    plot.locator(".canvas path:not(.grid)").first.hover()
    assert f"{sorted(AWKWARD_NAMES)[0]}: 0.0769" in plot.locator(".tip").inner_text()


@pytest.mark.browser
def test_the_slider_and_crops_show_the_right_pixels(visit):
    def patch_is_lit(locator, x, y):
        picture = pixels(io.BytesIO(locator.screenshot()))
        colour = picture[int(y * len(picture)), int(x * picture.shape[1]), :3].astype(int)
        return abs(colour - ERROR_COLOURS[128]).max() < 6

    page = visit("compare/scene-*")
    page.get_by_role("button", name="Worst on average").click()
    page.locator("select.right").select_option("poor")
    page.get_by_label("Error maps").check()
    stage = page.locator(".stage")
    assert patch_is_lit(stage, 0.63, 0.33) and patch_is_lit(page.locator(".crop").last, 0.5, 0.5)
    box = stage.bounding_box()
    stage.click(position={"x": 0.95 * box["width"], "y": 0.9 * box["height"]})
    assert not patch_is_lit(stage, 0.63, 0.33)
    page.locator(".loupe").drag_to(stage, target_position={"x": 20, "y": box["height"] - 20})
    assert not patch_is_lit(page.locator(".crop").last, 0.5, 0.5)
    page.locator("video").scroll_into_view_if_needed()
    page.wait_for_function("document.querySelector('video').videoWidth > 0")


@pytest.mark.browser
def test_the_site_can_be_hosted_under_any_path(visit, site):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = visit("index.html", f"http://127.0.0.1:{server.server_port}/site")
            page.get_by_role("link", name="Full size").click()
            page.wait_for_url("**/compare/*")
            page.wait_for_function("document.querySelectorAll('.crop').length == 3")
            assert page.locator("h1").inner_text().startswith("scene")
        finally:
            server.shutdown()
