import contextlib
import shutil
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import tiny_scene as tiny
from PIL import Image

import charge
from charge import ChargeError
from charge.data.results import read_result
from charge.methods.nearest import Nearest


class Grey:
    presets: ClassVar = {"quick": {"steps": 1}, "paper": {"steps": 100}}

    def __init__(self, level: float = 0.5, steps=0, label: str = "", sizes: tuple[int, ...] = (), seed=None):
        self.level = level

    def fit(self, train):
        pass

    def render(self, camera, time):
        return np.full((camera.height, camera.width, 3), self.level)


def fitting(fit):
    return type("Probe", (Grey,), {"fit": lambda self, train: fit(train)})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def run(tiny_scene, out):
    return lambda method, **options: charge.run(method, tiny_scene, "dense", out, metrics="psnr", **options)


def test_nearest_shows_the_closest_view_at_that_time(run, out, tiny_scene):
    result = run("nearest")
    for test, train in (("DenseTest_00_00", "Dense_00_00"), ("Side_00", "Dense_00_01")):
        for frame in tiny.FRAMES:
            assert np.array_equal(
                Image.open(out / f"renders/{test}/frame_0{frame}.png"), tiny.truth(train, frame)
            )
    rescored = charge.score(charge.open_scene(tiny_scene).task("dense"), out / "renders", metrics="psnr")
    assert read_result(out / "result.json") == result and rescored.views == result.views
    assert sorted(path.name for path in out.iterdir()) == ["renders", "result.json", "run.json"]


@pytest.mark.parametrize("x", [0.5 - 1e-9, 0.5, 0.5 + 1e-9])
def test_nearest_settles_ties_by_order_and_takes_the_nearest_time(tiny_scene, x):
    train = charge.open_scene(tiny_scene).task("dense").train
    method, camera = Nearest(), train[0].camera
    method.fit(train)
    camera.world_from_camera[0, 3] = x
    assert np.array_equal(method.render(camera, 404.7 / 96), tiny.truth("Dense_00_00", 405))


def test_resuming_redoes_only_what_is_missing(run, out):
    first = run("nearest")
    lost, cut, *kept = sorted(out.rglob("*.png"))
    inodes = [path.stat().st_ino for path in kept]
    lost.unlink()
    cut.write_bytes(cut.read_bytes()[:99])
    assert run("nearest").views == first.views
    assert [path.stat().st_ino for path in kept] == inodes


def test_renders_of_two_different_fits_are_never_mixed(run, out):
    levels = iter([0.2, 0.4])

    class Unrepeatable(Grey):
        def fit(self, train):
            self.level = next(levels)

    run(Unrepeatable)
    (out / "renders" / tiny.FIRST).unlink()
    run(Unrepeatable)
    run(Unrepeatable)  # A finished run is not fitted again.
    assert [Image.open(path).getpixel((0, 0))[0] for path in out.rglob("*.png")] == [102] * 6


def test_a_saved_model_is_loaded_and_a_failure_leaves_no_result(run, out):
    events = []

    class Saving(Grey):
        def fit(self, train):
            events.append("fit")

        def save(self, folder):
            (folder / "state").write_text("load")

        def load(self, folder):
            events.append((folder / "state").read_text())

        def render(self, camera, time):
            return super().render(camera, time) * (np.nan if events == ["fit"] and time > 4.22 else 1)

    with pytest.raises(ChargeError, match=r"frame_0406\.png holds NaN"):
        run(Saving)
    assert not (out / "result.json").exists()
    assert run(Saving).coverage.complete and events == ["fit", "load"]


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"preset": "paper"},
        {"settings": {"level": "0.6"}},
        {"frames": slice(1, 3)},
        {"downscale": 2},
        {"side_inputs": "depth"},
    ],
)
def test_other_settings_are_refused(run, out, change):
    run(Grey)
    before = (out / "result.json").read_bytes()
    with pytest.raises(ChargeError, match="other settings"):
        run(Grey, **change)
    assert (out / "result.json").read_bytes() == before


def test_changed_data_is_refused_and_moved_data_is_not(run, out, tiny_scene, tmp_path):
    first = run(Grey)
    moved = shutil.copytree(tiny_scene, tmp_path / "moved", copy_function=shutil.copy)
    assert charge.run(Grey, moved, "dense", out, metrics="psnr").views == first.views
    image = tiny.truth("Dense_00_01", 405)
    image[0, 0, 0] += 1
    Image.fromarray(image).save(tiny_scene / "Dense/Dense_00_01/frame_0405.png")
    with pytest.raises(ChargeError, match="scene's data"):
        run(Grey)


def test_someone_elses_renders_are_not_adopted(run, out):
    tiny.write_renders(out / "renders")
    with pytest.raises(ChargeError, match="no run made it"):
        run(Grey)


def test_settings_are_typed_and_recorded(run):
    result = run(Grey, preset="paper", seed=7, settings={"level": ".25", "label": "12", "sizes": "[1,2]"})
    assert result.method.settings == {"level": 0.25, "steps": 100, "label": "12", "sizes": [1, 2], "seed": 7}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"settings": {"levle": "1"}}, "no setting 'levle'.*level, steps"),
        ({"settings": {"steps": "many"}}, "steps=many does not fit"),
        ({"preset": "slow"}, "quick, paper"),
        ({"side_inputs": "flow"}, "never guessed"),
        ({"seed": -1}, "--seed"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(run, out, options, cause):
    with pytest.raises(ChargeError, match=cause):
        run(Grey, **options)
    assert not out.exists()


def test_the_seed_reaches_global_generators(tiny_scene, tmp_path):
    draws = []
    method = fitting(lambda _: draws.append(np.random.rand()))  # noqa: NPY002
    for index, seed in enumerate([3, 3, 4]):
        charge.run(method, tiny_scene, "dense", tmp_path / str(index), seed=seed, metrics="psnr")
    assert draws[0] == draws[1] != draws[2]


def test_training_views_offer_only_rgb_cameras_and_times(run):
    given = []
    run(fitting(given.append))
    (train,) = given
    assert {view.camera_name for view in train} == set(tiny.TRAIN)
    view = train[1:][0]
    for holder in (train, view):
        public = [getattr(holder, name) for name in dir(holder) if not name.startswith("_")]
        assert not any(isinstance(value, Path | charge.Task | charge.Scene) for value in public)
    assert view.has("rgb") and not view.has("depth")
    for forbidden in (view.path, view.depth, view.dynamic_mask, train.for_method(["depth"])[0].depth):
        with pytest.raises(ChargeError):
            forbidden()


def test_side_inputs_are_opted_into_and_recorded(run):
    depths = []
    result = run(fitting(lambda train: depths.append(train[0].depth().mean())), side_inputs="depth")
    assert depths == [tiny.WALL_M] and result.method.side_inputs == ["depth"]


@pytest.mark.parametrize("name", ["frame_0404.png", "frame_0405_dyn_mask.png"])
def test_opening_a_test_file_by_accident_stops_the_run(run, out, tiny_scene, name):
    path = tiny_scene / "Dense" / "Side_00" / name

    def careless_loader(_):
        with contextlib.suppress(Exception):
            Image.open(path)

    with pytest.raises(ChargeError, match="belongs to a test view"):
        run(fitting(careless_loader))
    assert not (out / "result.json").exists() and path.read_bytes()
    # Nothing that the method made may be scored by simply running it again.
    with pytest.raises(ChargeError, match="belongs to a test view"):
        run(fitting(careless_loader))
