"""One scene's renders beside the truth, as in the paper's Figures 4 to 6."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import msgspec
import numpy as np
from msgspec.structs import replace

from charge.data.images import read_rgb
from charge.data.scene import Task
from charge.report.site.folder import Folder
from charge.report.site.images import error_levels, fit_within, paint_error, write_image, write_jpeg
from charge.report.site.runs import Run
from charge.report.site.selection import Detail, Pick, judged_by, pick_views, shown_runs
from charge.report.site.sources import Sources, read_render, renders_folder
from charge.report.site.standings import Block
from charge.report.site.video import Video, write_video

TRUTH = "Truth"
_ERROR_SIDE_PX, _PREVIEW_PX, _THUMBNAIL_PX = 1024, 1024, 560
_PREVIEW_VIEWS = 4
_SAME_PSNR_DB, _MOST_PSNR_DB = 0.001, 100


class Picture(msgspec.Struct):
    label: str
    image: str
    error_map: str = ""
    score: str = ""
    warning: str = ""


class ShownView(msgspec.Struct):
    name: str
    reason: str
    size: tuple[int, int]
    focus: tuple[float, float]  # where the error is largest, as shares of the width and height
    thumbnail: str
    pictures: list[Picture]  # the truth first, if it is there
    has_truth: bool
    best: int  # the picture that the slider starts with


class Gallery(msgspec.Struct):
    views: list[ShownView]
    video: Video | None


@dataclass(frozen=True)
class GalleryWriter:
    folder: Folder
    sources: Sources
    lossless: bool

    def write(self, block: Block, name: str, detail: Detail) -> Gallery | None:
        column = judged_by(block)
        runs = [run for run in shown_runs(block) if renders_folder(run)]
        runs = [run for run in runs if len(run.frames) == len(runs[0].frames)]
        if not (runs and column):
            return None
        task = self.sources.task_of(block.runs)
        picks = pick_views(runs, column)[: detail.views]
        views = [self._view(block, runs, task, pick, f"pictures/{name}/{i}") for i, pick in enumerate(picks)]
        if not any(views):
            return None
        video = write_video(
            self.folder, f"pictures/{name}/video", self.sources, task, runs, picks[0].row, detail
        )
        return Gallery([view for view in views if view], video)

    def _view(
        self, block: Block, runs: list[Run], task: Task | None, pick: Pick, stem: str
    ) -> ShownView | None:
        camera, frame = runs[0].cameras[pick.row], int(runs[0].frames[pick.row])
        truth = self.sources.truth(task, camera, frame, runs[0].result.protocol.downscale)
        pictures, errors, first = [], [], None
        for place, run in enumerate(runs):
            if (render := read_render(run, task, camera, frame)) is None:
                continue
            if first is None:
                truth = truth if truth is not None and truth.shape == render.shape else None
                first = render if truth is None else truth
            picture = Picture(run.label, write_image(self.folder, f"{stem}-{place}", render, self.lossless))
            picture.score = _score(block, run, pick.row)
            if truth is not None and truth.shape == render.shape:
                errors.append(error_levels(truth, render, _ERROR_SIDE_PX))
                picture.error_map = write_image(self.folder, f"{stem}-{place}-error", paint_error(errors[-1]))
                picture.warning = _mismatch(run, pick.row, truth, render)
            pictures.append(picture)
        if first is None:
            return None
        if truth is not None:
            pictures.insert(
                0, Picture(TRUTH, write_image(self.folder, f"{stem}-truth", truth, self.lossless))
            )
        thumbnail = write_jpeg(self.folder, f"{stem}-small", fit_within(first, _THUMBNAIL_PX))
        size, name = (first.shape[1], first.shape[0]), f"{camera}, frame {frame}"
        best = _leader(block, [picture.label for picture in pictures])
        return ShownView(
            name, pick.reason, size, _focus(errors), thumbnail, pictures, truth is not None, best
        )


def write_preview(folder: Folder, gallery: Gallery) -> Gallery:
    """A lighter copy, for the first page."""

    def reduced(picture: Picture) -> Picture:
        rgb = fit_within(read_rgb(folder.root / picture.image), _PREVIEW_PX)
        return replace(picture, image=write_jpeg(folder, f"{picture.image.rpartition('.')[0]}-preview", rgb))

    views = [
        replace(view, pictures=list(map(reduced, view.pictures))) if max(view.size) > _PREVIEW_PX else view
        for view in gallery.views[:_PREVIEW_VIEWS]
    ]
    return replace(gallery, views=views)


def _leader(block: Block, labels: list[str]) -> int:
    """Never the first picture, which is on the slider's other side."""
    column = judged_by(block)
    rows = block.contenders(column) if column else []
    return next((labels.index(row.label, 1) for row in rows if row.label in labels[1:]), len(labels) - 1)


def _score(block: Block, run: Run, row: int) -> str:
    column = judged_by(block)
    if not column or column.key not in run.scores or np.isnan(value := run.scores[column.key][row]):
        return ""
    return f"{column.family} {column.text(value)} {column.unit or column.heading}".strip()


def _mismatch(run: Run, row: int, truth: np.ndarray, render: np.ndarray) -> str:
    """Files may have been overwritten since they were scored."""
    psnr = min(cv2.PSNR(truth, render), _MOST_PSNR_DB)
    key = "nvs_umeyama_psnr" if run.static else "psnr"
    if key in run.scores and abs(psnr - run.scores[key][row]) > _SAME_PSNR_DB:
        return f"These are not the files that were scored: they give {psnr:.2f} dB."
    return ""


def _focus(errors: Sequence[np.ndarray]) -> tuple[float, float]:
    """Away from the border, whose errors say only that no training view saw it."""
    if not errors:
        return 0.5, 0.5
    coarse = np.median(
        [cv2.resize(error, (32, 16), interpolation=cv2.INTER_AREA) for error in errors], axis=0
    )
    weighted = cv2.blur(coarse, (3, 3)) * np.outer(np.hanning(16), np.hanning(32))
    y, x = np.unravel_index(weighted.argmax(), weighted.shape)
    return (float(x + 0.5) / 32, float(y + 0.5) / 16) if weighted.any() else (0.5, 0.5)
