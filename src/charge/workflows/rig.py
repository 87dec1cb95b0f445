"""Placing a rig and drawing what its cameras see, for the user to adjust."""

from pathlib import Path

from charge.data.files import require_writable, write_atomically
from charge.errors import ChargeError
from charge.geometry.rig import Rig
from charge.render.defaults import DEFAULT_FPS, DEFAULT_SIZE
from charge.render.job import Job, as_rig_settings, as_shot
from charge.render.rig_file import rig_as_toml
from charge.render.scouting import survey_and_place
from charge.render.shot import Shot
from charge.report.pictures import Tile
from charge.report.sheet import write_sheet
from charge.runtime.progress import list_some, notify, progress

_PREVIEW_WIDTH_PX, _PREVIEW_SAMPLES = 256, 4


def write_rig(
    shot: Shot | str | Path,
    out: str | Path,
    *,
    size: tuple[int, int] = DEFAULT_SIZE,
    fps: int = DEFAULT_FPS,
    device: str = "auto",
    blender: str | Path | None = None,
) -> Path:
    """Write the automatic rig to `out` and a preview beside it, whose path is returned.

    If `out` exists it is left as it is, and the preview shows that rig.
    """
    path = Path(out)
    if path.suffix.lower() != ".toml":
        raise ChargeError(f"{path} is not a TOML file's name. Give --out a name such as rig.toml.")
    require_writable(path)
    given = as_rig_settings(path if path.exists() else None)
    job = Job(as_shot(shot), size, fps, _PREVIEW_SAMPLES, given, device, blender)
    with job.open_for_truth() as studio:
        _, placement = survey_and_place(job, studio)
    if placement.blocked:
        notify(f"{list_some(placement.blocked)} would start inside or behind geometry.")
    if path.exists():
        notify(f"{path} exists, so it is kept and previewed. Delete it to start afresh.")
    else:
        write_atomically(path, rig_as_toml(placement.settings).encode())
    height = max(4, round(_PREVIEW_WIDTH_PX * size[1] / size[0]))
    rig = Rig(placement.settings, _PREVIEW_WIDTH_PX, height, fps, studio.facts.frames)
    preview = path.with_suffix(".preview.png")
    write_sheet(preview, _preview(job, rig, placement.blocked), columns=4)
    return preview


def _preview(job: Job, rig: Rig, blocked: list[str]) -> list[Tile]:
    """The middle camera through the shot, then the outermost cameras of each setup at its start."""
    dense, _ = rig.tasks["dense"]
    sparse_train, sparse_test = rig.tasks["sparse-3"]
    columns = rig.settings.dense.columns
    corners = [dense[-columns], dense[-1], dense[0], dense[columns - 1]]
    names = [*corners, *sparse_train, "MonoSplineFast_Orbital", *sparse_test[-4:]]
    names += [name for name in blocked if name not in names][:4]
    tiles = []
    with job.open_for_rgb() as studio, progress("Drawing the preview", 4 + len(names)) as advance:
        studio.set_lens(rig.central_camera, rig.sphere.radius)
        for third in range(4):
            frame = (studio.facts.frames - 1) * third // 3
            tiles += [(f"Middle, frame {frame}", image) for image in studio.rgb(frame, [rig.central_camera])]
            advance()
        cameras = [rig.cameras[name].at(0) for name in names]
        for image, name in zip(studio.rgb(0, cameras), names, strict=True):
            tiles.append((name + " (blocked)" * (name in blocked), image))
            advance()
    return tiles
