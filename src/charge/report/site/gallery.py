"""One scene's renders beside the truth, as in the paper's Figures 4 to 6."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import msgspec
import numpy as np
from msgspec.structs import replace

from charge.data.images import read_rgb
from charge.report.columns import Column
from charge.report.site.budget import Detail
from charge.report.site.folder import Folder
from charge.report.site.images import error_levels, fit_within, paint_error, write_image, write_jpeg
from charge.report.site.lineup import TRUTH, Lineup
from charge.report.site.runs import Run
from charge.report.site.selection import Pick, judged_by, pick_views, shown_runs
from charge.report.site.sources import Sources, renders_folder
from charge.report.site.standings import Block
from charge.report.site.video import Video, write_video

_ERROR_SIDE_PX, _PREVIEW_PX, _THUMBNAIL_PX = 1024, 1024, 560
_PREVIEW_VIEWS = 4
_SAME_PSNR_DB, _MOST_PSNR_DB = 0.001, 100


class Picture(msgspec.Struct):
    label: str
    image: str
    score: str = ""
    error_map: str = ""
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


def write_gallery(
    folder: Folder, stem: str, sources: Sources, block: Block, detail: Detail, lossless: bool
) -> Gallery | None:
    """For one scene's block. None if no render can be read."""
    column = judged_by(block)
    runs = [run for run in shown_runs(block) if renders_folder(run)]
    runs = [run for run in runs if len(run.frames) == len(runs[0].frames)]
    if not (runs and column):
        return None
    lineup, picks = Lineup(sources, sources.task_of(block.runs), runs), pick_views(runs, column)
    ranking = [row.label for row in block.contenders(column)]
    writer = _ViewWriter(folder, lineup, column, ranking, lossless)
    written = (writer.write(pick, f"{stem}/{number}") for number, pick in enumerate(picks[: detail.views]))
    if not (views := [view for view in written if view]):
        return None
    return Gallery(views, write_video(folder, f"{stem}/video", lineup, picks[0].row, detail.video_frames))


@dataclass(frozen=True)
class _ViewWriter:
    folder: Folder
    lineup: Lineup
    column: Column
    ranking: list[str]  # labels, best first
    lossless: bool

    def write(self, pick: Pick, stem: str) -> ShownView | None:
        camera, frame = self.lineup.view(pick.row)
        cover = truth = self.lineup.truth(camera, frame)
        pictures, errors = [], []
        for place, run in enumerate(self.lineup.runs):
            if (render := self.lineup.render(run, camera, frame)) is None:
                continue
            cover = render if cover is None else cover
            picture = Picture(run.label, self._image(f"{stem}-{place}", render), self._score(run, pick.row))
            if truth is not None and truth.shape == render.shape:
                errors.append(error_levels(truth, render, _ERROR_SIDE_PX))
                picture.error_map = write_image(self.folder, f"{stem}-{place}-error", paint_error(errors[-1]))
                picture.warning = _mismatch(run, pick.row, truth, render)
            pictures.append(picture)
        if cover is None or not pictures:
            return None
        if truth is not None:
            pictures.insert(0, Picture(TRUTH, self._image(f"{stem}-truth", truth)))
        return ShownView(
            name=f"{camera}, frame {frame}",
            reason=pick.reason,
            size=(cover.shape[1], cover.shape[0]),
            focus=_focus(errors),
            thumbnail=write_jpeg(self.folder, f"{stem}-small", fit_within(cover, _THUMBNAIL_PX)),
            pictures=pictures,
            has_truth=truth is not None,
            best=self._leader([picture.label for picture in pictures]),
        )

    def _image(self, stem: str, rgb: np.ndarray) -> str:
        return write_image(self.folder, stem, rgb, self.lossless)

    def _score(self, run: Run, row: int) -> str:
        column = self.column
        if column.key not in run.scores or np.isnan(value := run.scores[column.key][row]):
            return ""
        return f"{column.family} {column.text(value)} {column.unit or column.heading}".strip()

    def _leader(self, labels: list[str]) -> int:
        """Never the first picture, which is on the slider's other side."""
        places = (labels.index(label, 1) for label in self.ranking if label in labels[1:])
        return next(places, len(labels) - 1)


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
