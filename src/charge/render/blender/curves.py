"""Finding keyframes and drivers, which would undo a changed setting at the next frame."""

from collections.abc import Iterator
from typing import Any


def animation_curves(owner: Any) -> Iterator[Any]:
    data = owner.animation_data
    if not data:
        return
    yield from data.drivers
    strips = (strip for track in data.nla_tracks for strip in track.strips)
    for action in filter(None, {data.action, *(strip.action for strip in strips)}):
        if not getattr(action, "layers", None):  # actions have layers since 4.4
            yield from getattr(action, "fcurves", ())
            continue
        for strip in (strip for layer in action.layers for strip in layer.strips):
            for bag in strip.channelbags:
                yield from bag.fcurves


def mute(owner: Any, paths: tuple[str, ...]) -> None:
    """Stop the animation of the properties whose paths start with one of these."""
    for curve in animation_curves(owner):
        if curve.data_path.startswith(paths):
            curve.mute = True
