"""One decoded view, and the agreement between its own files."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from charge.data.manifest import Manifest
from charge.data.modalities import ALL_MODALITIES
from charge.data.view import View
from charge.errors import ChargeError
from charge.metrics.depth_consistency import Patches, compare_normals, flat_only_as_distance
from charge.metrics.sampling import Tally, length, nearest, pick_pixels
from charge.scoring.check import rules
from charge.scoring.check.files import file_problem, read_checked
from charge.scoring.check.rules import Evidence, Problem

_SAMPLES = 1200  # for each region


class DecodedView:
    """A view's sound arrays, and the pixels at which they are compared with other views."""

    def __init__(self, view: View, modalities: Collection[str]) -> None:
        self.view, self.camera = view, view.camera
        self.arrays: dict[str, np.ndarray] = {}
        self.problems: list[Problem] = []
        for name in ALL_MODALITIES:
            if name in modalities:
                try:
                    self.arrays[name] = read_checked(view, name)
                except ChargeError as error:
                    self.problems.append(file_problem(error, view.path(name)))

        # What moves may be a small part of the image, and is all that shows a shifted frame.
        mask = self.arrays.get("dynamic_mask")
        whole = np.ones((self.camera.height, self.camera.width), bool)
        regions = {"anywhere": whole} if mask is None else {"static": ~mask, "dynamic": mask}
        self.pixels = {name: pick_pixels(region, _SAMPLES, view.frame) for name, region in regions.items()}
        if self.has("depth"):
            self.inverse_depth = 1 / self.arrays["depth"]
            self.patches = Patches(self.camera, self.inverse_depth, np.concatenate([*self.pixels.values()]))
            moving = nearest(whole if mask is None else mask, self.patches.pixels)
            self.patch_regions = {name: ~moving if name == "static" else moving for name in regions}

    def has(self, *modalities: str) -> bool:
        return all(name in self.arrays for name in modalities)

    def paths(self, *modalities: str) -> tuple[Path, ...]:
        return tuple(self.view.path(name) for name in modalities)


def evidence_within(decoded: DecodedView, manifest: Manifest | None) -> Iterator[Evidence]:
    if decoded.has("depth"):
        tally = flat_only_as_distance(decoded.camera, decoded.inverse_depth, decoded.patches.pixels)
        yield Evidence(rules.DEPTH_IS_Z, decoded.paths("depth"), "are flat only if read as distance", tally)
    if decoded.has("depth", "normals"):
        for symptom, tally in compare_normals(decoded.patches, decoded.arrays["normals"]).items():
            yield Evidence(rules.NORMALS, decoded.paths("normals", "depth"), symptom, tally)
    if manifest:  # the release's conventions for the sky are not known
        yield from _sky_and_unit_normals(decoded)
    if decoded.has("segmentation") and manifest and manifest.objects:
        yield from _objects_in_manifest(decoded, manifest)
    elif decoded.has("segmentation", "dynamic_mask"):
        yield _objects_split_by_mask(decoded)


def _sky_and_unit_normals(decoded: DecodedView) -> Iterator[Evidence]:
    skies = {}
    if decoded.has("depth"):
        skies["depth"] = decoded.inverse_depth == 0
    if decoded.has("segmentation"):
        skies["segmentation"] = decoded.arrays["segmentation"] == 0
    if decoded.has("normals"):
        lengths = length(decoded.arrays["normals"])
        skies["normals"] = lengths == 0
        tally = Tally.of(np.abs(lengths - 1) > 0.02, lengths > 0)
        yield Evidence(rules.UNIT_NORMALS, decoded.paths("normals"), "are of another length", tally)
    names = list(skies)
    for name in names[1:]:
        tally = Tally(int(np.count_nonzero(skies[name] != skies[names[0]])), skies[name].size)
        yield Evidence(rules.SKY, decoded.paths(name, names[0]), "are sky in only one", tally)


def _objects_in_manifest(decoded: DecodedView, manifest: Manifest) -> Iterator[Evidence]:
    ids = decoded.arrays["segmentation"]
    present = np.flatnonzero(np.bincount(ids.ravel())).tolist()
    unknown, dynamic = np.zeros((2, present[-1] + 1), bool)
    for id_ in present:
        unknown[id_] = id_ != 0 and id_ not in manifest.objects
        dynamic[id_] = id_ in manifest.objects and manifest.objects[id_].dynamic
    if unknown.any():
        tally = Tally(int(np.count_nonzero(unknown[ids])), ids.size)
        yield Evidence(rules.FILES, decoded.paths("segmentation"), "have ids that the manifest lacks", tally)
    elif decoded.has("dynamic_mask"):
        tally = Tally(int(np.count_nonzero(dynamic[ids] != decoded.arrays["dynamic_mask"])), ids.size)
        yield Evidence(rules.MASK, decoded.paths("dynamic_mask", "segmentation"), "differ", tally)


def _objects_split_by_mask(decoded: DecodedView) -> Evidence:
    """With no list of dynamic objects, each must still be in the mask wholly or not at all."""
    ids, mask = decoded.arrays["segmentation"], decoded.arrays["dynamic_mask"]
    # Outlines are left out, since the mask may have been anti-aliased.
    centre = ids[1:-1, 1:-1]
    inner = (centre == ids[:-2, 1:-1]) & (centre == ids[2:, 1:-1])
    inner &= (centre == ids[1:-1, :-2]) & (centre == ids[1:-1, 2:])
    area = np.bincount(centre[inner])
    masked = np.bincount(centre[inner & mask[1:-1, 1:-1]], minlength=len(area))
    tally = Tally(int(np.minimum(masked, area - masked).sum()), int(masked.sum()))
    symptom = "are masked unlike the rest of their object"
    return Evidence(rules.MASK_SHAPE, decoded.paths("dynamic_mask", "segmentation"), symptom, tally)
