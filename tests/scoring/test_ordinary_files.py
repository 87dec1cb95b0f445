"""Files as people really save them give the scores of clean ones, and files past the limits are not read."""

import io
import struct
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pytest
import tiny_scene as tiny
from PIL import Image

import charge
from charge import ChargeError
from charge.data import limits
from charge.data.exr import encode_exr, read_exr
from charge.data.files import read_json, read_toml
from charge.data.images import read_picture
from charge.data.npy import read_npy

RENDER = tiny.render("DenseTest_00_00", 404)
RGBA = np.dstack([RENDER, np.full(RENDER.shape[:2], 255, np.uint8)])


def score(scene, renders, **options):
    return charge.score(
        charge.open_scene(scene).task("dense"), renders, metrics="psnr,ssim,fov_overlap", **options
    )


def saved(suffix, pixels=RENDER, **options):
    return lambda path: Image.fromarray(pixels).save(path.with_suffix(suffix), **options)


def as_array(array, suffix=".npy"):
    def save(path):
        with path.with_suffix(suffix).open("wb") as file:
            np.save(file, array)

    return save


def as_bytes(data):
    return lambda path: path.write_bytes(data)


RENDER_FORMS = {
    "rgba": saved(".png", RGBA),
    "16-bit": as_bytes(imagecodecs.png_encode(RENDER * np.uint16(257) - 100)),
    "16-bit-rgba": as_bytes(imagecodecs.png_encode(RGBA * np.uint16(257))),
    "webp": saved(".webp", lossless=True),
    "webp-with-metadata": saved(".WEBP", RGBA, lossless=True, exif=b"Exif\0\0odd"),
    "upper-case": saved(".PNG"),
    "trailing-bytes": as_bytes(imagecodecs.png_encode(RENDER) + b"\n"),
    "float16": as_array((RENDER / 255).astype(np.float16)),
    "float64-rgba": as_array(RGBA / 255, ".NPY"),
    "by-columns": as_array(np.asfortranarray(RENDER / np.float32(255))),
    "big-endian": as_array((RENDER * np.uint16(257)).astype(">u2")),
}


@pytest.mark.parametrize("form", RENDER_FORMS)
def test_renders(tiny_scene, tiny_renders, form):
    expected = score(tiny_scene, tiny_renders)
    (tiny_renders / tiny.FIRST).unlink()
    RENDER_FORMS[form](tiny_renders / tiny.FIRST)
    result = score(tiny_scene, tiny_renders)
    assert (result.views, result.notes) == (expected.views, [])


def test_floats_up_to_255_are_refused_and_highlights_are_clipped(tiny_scene, tiny_renders):
    bright = RENDER.copy()
    bright[:2] = 255
    Image.fromarray(bright).save(tiny_renders / tiny.FIRST)
    expected = score(tiny_scene, tiny_renders)
    (tiny_renders / tiny.FIRST).unlink()
    as_array(np.where(bright == 255, 900, bright / 255))(tiny_renders / tiny.FIRST)
    assert score(tiny_scene, tiny_renders).views == expected.views
    for levels in (RENDER, RENDER * (np.arange(len(RENDER)) < 5)[:, None, None]):
        as_array(levels.astype(np.float32))(tiny_renders / tiny.FIRST)
        with pytest.raises(ChargeError, match=r"frame_0404.npy.*divide by 255"):
            score(tiny_scene, tiny_renders)


def masks_as(mode):
    def edit(scene, _):
        for path in scene.rglob("*_dyn_mask.png"):
            Image.open(path).convert(mode).save(path)

    return edit


def text_as(encoding):
    def edit(scene, _):
        for path in scene.rglob("*.json"):
            path.write_bytes(path.read_text().replace("/", "\\\\").replace(", ", ",\r\n").encode(encoding))

    return edit


def strays(scene, renders):
    for path in [*scene.rglob("*"), *renders.rglob("*")]:
        for name in (f"._{path.name}", "Thumbs.db", ".DS_Store"):
            path.with_name(name).write_bytes(b"stray")
    (renders / tiny.FIRST).with_name("frame_0404_depth.npy").write_bytes(b"stray")


def links(scene, renders):
    """As in a hub's cache, every file is a link to one with no suffix. So is each top folder."""
    (blobs := scene.with_name("blobs")).mkdir()
    for number, path in enumerate(p for root in (scene, renders) for p in sorted(root.rglob("*.*"))):
        path.symlink_to(path.rename(blobs / str(number)))
    for root in (scene, renders):
        root.symlink_to(root.rename(root.with_name(f"real {root.name}")))


@pytest.mark.parametrize(
    "edit",
    [masks_as("RGB"), masks_as("1"), text_as("utf-8-sig"), text_as("utf-16"), strays, links],
    ids=["rgb-masks", "1-bit-masks", "windows-json", "powershell-json", "strays", "links"],
)
def test_scenes(tiny_scene, tiny_renders, edit):
    expected = score(tiny_scene, tiny_renders)
    edit(tiny_scene, tiny_renders)
    result = score(tiny_scene, tiny_renders)
    assert (result.views, result.protocol, result.scene) == (
        expected.views,
        expected.protocol,
        expected.scene,
    )


def test_nothing_is_written_to_a_scene(tiny_scene, tiny_renders, tmp_path):
    """Judged by dates, since permissions do not bind every user."""

    def dates():
        return {path: path.stat().st_mtime_ns for path in [tiny_scene, *tiny_scene.rglob("*")]}

    before = dates()
    score(tiny_scene, tiny_renders)
    charge.run("nearest", tiny_scene, "dense", tmp_path / "run", metrics="psnr")
    charge.export_task(
        charge.open_scene(tiny_scene).task("dense"), "4dgs", tmp_path / "out", side_inputs="depth"
    )
    assert dates() == before


def test_toml_from_windows(tmp_path):
    path = tmp_path / "suite.toml"
    path.write_bytes("scene = 'C:\\Users\\é'\r\n".encode("utf-8-sig"))
    assert read_toml(path, dict) == {"scene": "C:\\Users\\é"}
    path.write_text('scene = "C:\\Users"')
    with pytest.raises(ChargeError, match="backslashes goes in single quotes"):
        read_toml(path, dict)


@pytest.mark.parametrize(("format", "name"), [("JPEG", "JPEG"), ("WEBP", "lossy WebP")])
def test_a_lossy_render_is_noted_whatever_its_suffix(tiny_scene, tiny_renders, format, name):
    Image.fromarray(RENDER).save(tiny_renders / tiny.FIRST, format, exif=b"Exif\0\0VP8L")
    assert f"1 of 6 renders were {name}" in score(tiny_scene, tiny_renders).notes[0]


def test_a_translucent_render_goes_over_the_stated_background(tiny_scene, tiny_renders):
    alpha = np.random.default_rng(0).integers(0, 256, RENDER.shape[:2], np.uint8)
    translucent = Image.fromarray(np.dstack([RENDER, alpha]))
    flat = Image.alpha_composite(Image.new("RGBA", translucent.size, (255, 128, 0, 255)), translucent)
    flat.save(tiny_renders / tiny.FIRST)
    expected = score(tiny_scene, tiny_renders)
    translucent.save(tiny_renders / tiny.FIRST)
    result = score(tiny_scene, tiny_renders, background="255, 128, 0")
    assert result.views == expected.views and result.provenance.background == (255, 128, 0)
    assert result.notes[0].startswith("1 of 6 renders were translucent")
    from_memory = score(tiny_scene, lambda *_: np.array(translucent) / 255, background=(255, 128, 0))
    assert from_memory.views[0] == expected.views[0]
    for background in ("grey", "256,0,0", "1,1,1", 1, (1.0, 1.0, 1.0)):
        with pytest.raises(ChargeError, match="--background"):
            score(tiny_scene, tiny_renders, background=background)


def png_header(side):
    chunk = b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk))


def jpeg_header(side):
    Image.fromarray(RENDER).save(file := io.BytesIO(), "JPEG")
    return file.getvalue().replace(struct.pack(">BHH", 8, 39, 50), struct.pack(">BHH", 8, side, side))


def npy_header(*shape):
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": "|u1", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def exr_header(side):
    window = b"dataWindow\0box2i\0\x10\0\0\0" + struct.pack("<2i", 0, 0)
    data = encode_exr(np.zeros((1, 1, 2), np.float32), lossless=True)
    return data.replace(window + struct.pack("<2i", 0, 0), window + struct.pack("<2i", side - 1, 0))


GIB = 1 << 30
PAST_THE_LIMITS = {
    "png": (read_picture, png_header(9000), GIB, "9000x9000"),
    "jpeg": (read_picture, jpeg_header(9000), GIB, "9000x9000"),
    "vast-jpeg": (read_picture, jpeg_header(60000), GIB, "The limits are"),
    "npy": (read_npy, npy_header(20000, 20000), GIB, "20000x20000"),
    "npy-video": (read_npy, npy_header(1000, 1000, 1000), GIB, "one image in each file"),
    "exr": (lambda path: read_exr(path, 2), exr_header(20000), GIB, "20000x1"),
    "any-image": (read_picture, b"", limits.MAX_IMAGE_BYTES + 1, "over the limit"),
    "json": (lambda path: read_json(path, dict), b"", limits.MAX_JSON_BYTES + 1, "limit of 512 MiB"),
    "toml": (lambda path: read_toml(path, dict), b"", limits.MAX_TEXT_BYTES + 1, "limit of 1 MiB"),
    "views": (
        limits.check_view_count,
        b'{"a":[' + b"{}," * (limits.MAX_VIEWS + 1),
        101 << 20,
        "1,000,001 views",
    ),
}


@pytest.mark.parametrize("kind", PAST_THE_LIMITS)
def test_a_file_past_a_limit_is_refused_without_being_held(tmp_path, kind):
    read, start, size, cause = PAST_THE_LIMITS[kind]
    with (tmp_path / "huge").open("wb") as file:
        file.write(start)
        file.truncate(size)  # The rest takes no space.
    tracemalloc.start()
    try:
        with pytest.raises(ChargeError, match=f"huge.*{cause}"):
            read(tmp_path / "huge")
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("read", "text"), [(read_json, "[" * 10**5), (read_toml, "a = " + "[" * 10**5)], ids=["json", "toml"]
)
def test_deep_nesting_and_a_folder_are_refused(tmp_path, read, text):
    (tmp_path / "deep").write_text(text)
    with pytest.raises(ChargeError, match="deep is not valid"):
        read(tmp_path / "deep", object)
    with pytest.raises(ChargeError, match="is a folder"):
        read(tmp_path, object)
