import ast
import gc
import pickle
import struct
import sys
import time

import numpy as np
import OpenEXR
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from charge import ChargeError
from charge.data.modalities import MODALITIES, downscale, is_whole, modality_path, write_modality
from charge.runtime.parallel import map_threaded

TOLERANCES = {"normals": 5e-4, "flow_forward": 2**-10, "flow_backward": 2**-10, "uv": 2**-15}


def example(name, height=40, width=9):
    rng = np.random.default_rng(0)
    modality = MODALITIES[name]
    shape = (height, width, *modality.channels)
    if modality.dtype is not np.float32:
        return rng.integers(2 if name == "dynamic_mask" else 65536, size=shape).astype(modality.dtype)
    values = rng.uniform(-1, 1, shape) * {"normals": 1, "uv": 2}.get(name, 100)
    values[0, 0] = np.inf if name == "depth" else np.nan if name.startswith("flow") else 0
    return values.astype(np.float32)


def written(folder, name, array):
    write_modality(folder / "frame_0001.png", name, array)
    return modality_path(folder / "frame_0001.png", name)


@pytest.mark.parametrize("name", MODALITIES)
def test_round_trip_with_repeatable_bytes(tmp_path, name):
    array = example(name)
    path = written(tmp_path, name, array)
    back = MODALITIES[name].read(path)
    assert back.dtype == array.dtype
    np.testing.assert_allclose(back, array, rtol=0, atol=TOLERANCES.get(name, 0))
    assert written(tmp_path / "again", name, np.asfortranarray(array)).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("reach_px", [250, 5000])
def test_fast_flow_keeps_its_precision(tmp_path, reach_px):
    flow = example("flow_forward") * (reach_px / 100)
    back = MODALITIES["flow_forward"].read(written(tmp_path, "flow_forward", flow))
    np.testing.assert_allclose(back, flow, rtol=0, atol=0.003)


def test_other_libraries_read_our_files(tmp_path):
    for name in ("rgb", "segmentation"):
        assert np.array_equal(Image.open(written(tmp_path, name, example(name))), example(name))
    mask = example("dynamic_mask")
    assert np.array_equal(Image.open(written(tmp_path, "dynamic_mask", mask)), mask * 255)
    assert np.array_equal(np.load(written(tmp_path, "depth", example("depth"))), example("depth"))
    normals = OpenEXR.File(str(written(tmp_path, "normals", example("normals")))).channels()["RGB"].pixels
    assert np.array_equal(normals, example("normals").astype(np.float16))


@pytest.mark.parametrize("name", MODALITIES)
def test_a_cut_anywhere_is_noticed(tmp_path, name):
    path = written(tmp_path, name, example(name))
    data = path.read_bytes()
    assert is_whole(path)
    assert not is_whole(tmp_path / "absent.png")
    for length in [*range(0, len(data), 7), len(data) - 1]:
        path.write_bytes(data[:length])
        assert not is_whole(path)
    for length in (0, 20, 30, len(data) // 2):
        path.write_bytes(data[:length])
        with pytest.raises(ChargeError, match=f"{path.name} is cut off"):
            MODALITIES[name].read(path)


@pytest.mark.parametrize("name", ["rgb", "depth", "uv"])
@given(at=st.integers(0, 500), byte=st.integers(0, 255))
def test_a_damaged_byte_gives_an_array_or_a_message(tmp_path_factory, name, at, byte):
    path = written(tmp_path_factory.getbasetemp() / "damaged", name, example(name))
    data = bytearray(path.read_bytes())
    data[at] = byte
    path.write_bytes(data)
    try:
        assert MODALITIES[name].read(path).dtype == MODALITIES[name].dtype
    except ChargeError as error:
        assert path.name in str(error)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_masks_in_any_mode(tmp_path, mode):
    mask = example("dynamic_mask")
    Image.fromarray(mask * np.uint8(255)).convert(mode).save(tmp_path / "mask.png")
    assert np.array_equal(MODALITIES["dynamic_mask"].read(tmp_path / "mask.png"), mask)


@pytest.mark.parametrize("levels", [np.uint8([[127, 128]]), np.uint16([[32767, 32768]])])
def test_dynamic_is_above_half_of_full_scale(tmp_path, levels):
    Image.fromarray(levels).save(tmp_path / "mask.png")
    assert MODALITIES["dynamic_mask"].read(tmp_path / "mask.png").tolist() == [[False, True]]


def test_a_red_mask_is_refused(tmp_path):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "mask.png")
    with pytest.raises(ChargeError, match="in colour"):
        MODALITIES["dynamic_mask"].read(tmp_path / "mask.png")


@pytest.mark.parametrize("shape", [(2, 2), (1, 2, 2), (2, 2, 1)])
def test_depth_as_others_store_it(tmp_path, shape):
    np.save(tmp_path / "depth.npy", np.array([1, 9e8, 1e10, 1e300], ">f8").reshape(shape))
    assert MODALITIES["depth"].read(tmp_path / "depth.npy").tolist() == [[1, 9e8], [np.inf, np.inf]]


def test_pickles_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([[{}]]), allow_pickle=True)
    (tmp_path / "plain.npy").write_bytes(pickle.dumps(np.ones((2, 2))))
    for name in ("objects.npy", "plain.npy"):
        with pytest.raises(ChargeError, match=f"{name}.*pickle"):
            MODALITIES["depth"].read(tmp_path / name)


def test_huge_images_are_refused_by_their_headers(tmp_path):
    png = written(tmp_path, "rgb", example("rgb"))
    png.write_bytes(png.read_bytes()[:16] + struct.pack(">II", 60000, 60000) + png.read_bytes()[24:])
    with (tmp_path / "depth.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (60000, 60000)}
        np.lib.format.write_array_header_1_0(file, header)
    for name, path in (("rgb", png), ("depth", tmp_path / "depth.npy")):
        with pytest.raises(ChargeError, match="60000x60000"):
            MODALITIES[name].read(path)


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_downscaling_block_by_block(factor):
    rgb, flow = example("rgb", 14, 11), example("flow_forward", 14, 11)
    small_rgb, small_flow = downscale("rgb", rgb, factor), downscale("flow_forward", flow, factor)
    assert small_rgb.shape[:2] == small_flow.shape[:2] == (14 // factor, 11 // factor)
    for y, x in np.ndindex(small_rgb.shape[:2]):
        block = np.s_[y * factor : (y + 1) * factor, x * factor : (x + 1) * factor]
        assert np.array_equal(small_rgb[y, x], np.floor(rgb[block].mean(axis=(0, 1)) + 0.5))
        assert np.array_equal(small_flow[y, x], flow[block][factor // 2, factor // 2] / factor)


def test_threads_read_depth_at_once_even_if_collections_switch_between_them(tmp_path):
    depth_z = np.asfortranarray(np.arange(1, 7, dtype=np.float32).reshape(2, 3))
    np.save(tmp_path / "depth.npy", depth_z)

    def read(nesting):
        return read(nesting - 1) if nesting else MODALITIES["depth"].read(tmp_path / "depth.npy")

    threshold = gc.get_threshold()
    gc.callbacks.append(lambda *_: sys._getframe(1).f_code is ast.parse.__code__ and time.sleep(1e-5))
    gc.set_threshold(1)
    try:
        results = list(map_threaded(read, [0, 3, 7, 11] * 40, threads=4))
    finally:
        gc.set_threshold(*threshold)
        gc.callbacks.pop()
    assert all(np.array_equal(result, depth_z) for result in results)
