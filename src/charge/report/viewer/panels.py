"""The pictures and captions beside the 3D view, as HTML."""

from collections.abc import Callable, Sequence
from html import escape

import numpy as np

from charge.data.view import View
from charge.metrics.image import compare_images
from charge.report.pictures import Tile, modality_tiles
from charge.report.viewer.exhibit import Reconstruction
from charge.report.viewer.follower import describe_failure
from charge.report.viewer.page import data_uri
from charge.report.viewer.tracks import Track

_DRAFT_PX, _FULL_PX = 400, 1024  # an image is reduced by a whole factor, to no narrower than this


def modalities(track: Track, frame: int, is_draft: bool) -> str:
    view = track.view(frame, _reduction(track, _DRAFT_PX if is_draft else _FULL_PX))
    return _or_error(lambda: _figures(modality_tiles(view), is_draft) or _missing(view))


def comparison(run: Reconstruction, track: Track, frame: int, is_draft: bool) -> str:
    """The run's picture from a camera beside the true one, with its PSNR if it is the one that is scored."""
    downscale = max(run.downscale, _reduction(track, _DRAFT_PX) if is_draft and run.render else 1)
    view = track.view(frame, downscale)

    def pair() -> str:
        truth = view.rgb()
        image = run.render(view.camera, view.time) if run.render else run.saved_render(view)
        if image is None:
            return note(f"{run.name} saved no model, and no render of this view. Choose a test camera.")
        psnr = compare_images(truth, image, ssim=False)["psnr"] if downscale == run.downscale else None
        caption = run.name if psnr is None else f"{run.name} · PSNR {psnr:.2f} dB"
        is_wide = view.camera.width > 1.5 * view.camera.height  # and so better stacked than side by side
        classes = "charge-pair charge-wide" if is_wide else "charge-pair"
        return _figures([(caption, image), ("Truth", truth)], is_draft, classes)

    return heading(track, view) + _or_error(pair)


def heading(track: Track, view: View) -> str:
    role = "test" if track.is_test else "training"
    details = f"{role} camera · frame {view.frame} · {view.time:.3f} s"
    return f'<p class="charge-heading"><b>{escape(track.name)}</b> <span>{details}</span></p>'


def legend(entries: Sequence[tuple[str, tuple[int, int, int]]]) -> str:
    items = (f'<li><i style="background:rgb{colour}"></i>{escape(name)}</li>' for name, colour in entries)
    return f'<ul class="charge-legend">{"".join(items)}</ul>'


def note(text: str) -> str:
    return f'<p class="charge-note">{escape(text)}</p>' if text else ""


def _missing(view: View) -> str:
    return note(f"{view.path()} is missing. Download or render this camera.")


def _or_error(make: Callable[[], str]) -> str:
    """A failure takes the place of its pictures, so that the last ones are not taken for this view's."""
    try:
        return make()
    except Exception as error:
        return note(describe_failure(error))


def _reduction(track: Track, width_px: int) -> int:
    width, height = track.views[0].stored_size
    return min(max(width // width_px, 1), height)


def _figures(tiles: Sequence[Tile], is_draft: bool, classes: str = "") -> str:
    figures = "".join(_figure(caption, image, is_draft) for caption, image in tiles)
    return figures and f'<div class="charge-figures {classes}">{figures}</div>'


def _figure(caption: str, image: np.ndarray, is_draft: bool) -> str:
    source, (height, width) = data_uri(image, is_draft), image.shape[:2]
    return (
        f'<figure tabindex="0"><img src="{source}" alt="{escape(caption)}" width="{width}" height="{height}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
