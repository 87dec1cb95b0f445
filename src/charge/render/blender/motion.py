"""Measuring what moves. Keyframes do not tell: physics and geometry nodes move without any."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .instances import Key, Shape, Surface, outermost

_ROUNDING = 2e-6  # float32 noise in a pose that is held, relative to the coordinates' size


class Survey:
    """Fed one frame after another, it finds every surface, which of them are dynamic, and their reach."""

    def __init__(self) -> None:
        self.names: dict[Key, str] = {}
        self.dynamic: set[Key] = set()
        self._still: dict[Key, Surface] | None = None  # as they were in the first frame
        self._motion_outline = np.empty((0, 3))

    def add_frame(self, surfaces: Iterable[Surface]) -> None:
        now = {surface.key: surface for surface in surfaces}
        if self._still is None:
            self._still = now.copy()
        changes: dict[tuple[Shape, Shape], float] = {}
        moved = [self._still.pop(key) for key in self._still.keys() - now.keys()]
        for key, surface in now.items():
            self.names.setdefault(key, surface.name)
            first = self._still.get(key)
            if first is None:
                moved.append(surface)
            elif _has_moved(first, surface, changes):
                moved += [self._still.pop(key), surface]
        self.dynamic.update(surface.key for surface in moved)
        self._motion_outline = outermost(np.vstack([self._motion_outline, outline(moved)]))

    def as_message(self) -> dict[str, Any]:
        keys, still = sorted(self.names), (self._still or {}).values()
        subject = self._motion_outline if self.dynamic else _static_subject(still)
        return {
            "keys": np.array(keys, np.int64).reshape(-1, 2),
            "names": [self.names[key] for key in keys],
            "dynamic": np.array([key in self.dynamic for key in keys], bool),
            "subject": subject,
            "company": _company(subject, still) if self.dynamic else subject,
        }


def outline(surfaces: Iterable[Surface]) -> np.ndarray:
    ordered = sorted(surfaces, key=lambda surface: surface.key)
    return outermost(np.vstack([np.empty((0, 3)), *(s.to_world(s.shape.outline) for s in ordered)]))


class Snapshot:
    """What Cycles needs to stay the same between two frames, to match their points up."""

    def __init__(self, surfaces: Iterable[Surface]) -> None:
        self._identities: dict[Key, tuple[Any, ...]] = {}
        siblings: dict[str, list[Surface]] = {}
        for surface in surfaces:
            self._identities[surface.key] = () if surface.shape.has_velocity else surface.shape.topology
            if surface.instancer:
                siblings.setdefault(surface.instancer, []).append(surface)
        # Instances without ids of their own are numbered in order, so a birth or death renumbers them.
        self._numbered = {
            name: [surface.key for surface in group]
            for name, group in siblings.items()
            if max(max(surface.number, default=0) for surface in group) <= len(group)
        }

    def untracked_towards(self, other: "Snapshot") -> list[Key]:
        """The surfaces whose motion vectors towards the other frame are not their true motion."""
        lost = [
            key for key, mine in self._identities.items() if not mine or other._identities.get(key) != mine
        ]
        for name, keys in self._numbered.items():
            if len(other._numbered.get(name, keys)) != len(keys):
                lost += keys
        return lost


def _has_moved(first: Surface, now: Surface, changes: dict[tuple[Shape, Shape], float]) -> bool:
    shapes = first.shape, now.shape
    if shapes not in changes:
        before, after = first.shape.points, now.shape.points
        changes[shapes] = float(np.abs(after - before).max()) if before.shape == after.shape else np.inf
    if now.has_dynamic_hair or changes[shapes] > _ROUNDING * first.shape.size:
        return True
    if (first.world_from_local == now.world_from_local).all():
        return False
    points = first.to_world(first.shape.outline)
    return bool(np.abs(now.to_world(first.shape.outline) - points).max() > _ROUNDING * np.abs(points).max())


def _company(subject: np.ndarray, still: Iterable[Surface]) -> np.ndarray:
    """The subject with the still things of about its size that it touches, like a car with its wheels."""
    low, high = subject.min(axis=0), subject.max(axis=0)

    def belongs(points: np.ndarray) -> bool:
        near, far = points.min(axis=0), points.max(axis=0)
        touches, encloses = (near <= high) & (far >= low), (near <= low) & (far >= high)
        return bool(touches.all() and not encloses.all() and (far - near).max() < 2 * (high - low).max())

    outlines = (surface.to_world(surface.shape.outline) for surface in still)
    return outermost(np.vstack([subject, *filter(belongs, outlines)]))


def _static_subject(surfaces: Iterable[Surface]) -> np.ndarray:
    """What to look at when nothing moves: everything but a ground or backdrop that dwarfs the rest."""
    sizes = [(float(np.ptp(outline([surface]), axis=0).max()), surface) for surface in surfaces]
    sizes.sort(key=lambda entry: entry[0])
    while len(sizes) > 1 and sizes[-1][0] > 5 * sizes[-2][0]:
        sizes.pop()
    return outline(surface for _, surface in sizes)
