"""The files of one scene that a selection needs. What the release lacks is found here, before any image."""

import posixpath
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from charge.convert.download.cameras import MOST_NAMES_SHOWN, CameraFile, TaskNotFound, find_cameras
from charge.convert.download.release import ROOT, HubFile, Release, Shard
from charge.convert.download.selection import ALL, Selection, modality_of
from charge.convert.download.transfer import fetch
from charge.data.layout import camera_kind
from charge.data.manifest import MANIFEST_NAME
from charge.data.scene import choose_frames
from charge.errors import ChargeError
from charge.runtime.progress import list_some, notify
from charge.scoring.static.rules import rules_of

PAPER_MONO_TEST_CAMERAS = 8
_OBJECT_NAMES = "segmentation.json"


@dataclass
class ScenePlan:
    """Paths are relative to the scene."""

    name: str
    tasks: list[str] = field(default_factory=list)
    files: dict[str, HubFile] = field(default_factory=dict)
    modality_of: dict[str, str] = field(default_factory=dict)  # for each of `files`
    documents: dict[str, bytes] = field(default_factory=dict)  # fetched already, since the plan needs them
    shards: set[Shard] = field(default_factory=set)
    test_cameras: dict[str, int] = field(default_factory=dict)  # as in DownloadRecord

    @property
    def source(self) -> str:
        return f"{ROOT}/{self.name}"

    def add(self, file: HubFile, modality: str) -> None:
        path = file.path.removeprefix(f"{self.source}/")
        self.files[path], self.modality_of[path] = file, modality
        self.shards.add(file.shard)

    def add_document(self, path: str, content: bytes, source: HubFile) -> None:
        self.documents[path] = content
        self.shards.add(source.shard)


def plan_scene(release: Release, name: str, selection: Selection) -> ScenePlan:
    plan = ScenePlan(name)
    # A scene that Charge rendered would be read at the wrong frame rate without its manifest.
    if manifest := release.file(f"{plan.source}/{MANIFEST_NAME}"):
        plan.add_document(MANIFEST_NAME, fetch(manifest).read_bytes(), manifest)
    images: dict[str, str] = {}
    for task, cameras in _find_tasks(release, plan.source, selection).items():
        plan.tasks.append(task)
        for camera_file in cameras.values():
            plan.add_document(camera_file.path, camera_file.content, camera_file.source)
        images |= _chosen_images(plan, task, cameras, selection)
        if not manifest:
            _note_fixed_cameras(plan, task, cameras["test"])
    _add_views(release, plan, images, selection.modalities)
    if selection.static:
        sources = {image: side for image, side in images.items() if side == "train"}
        _add_views(release, plan, sources, ("depth",))
    if {"segmentation", ALL} & set(selection.modalities):
        for folder in sorted({"", *map(posixpath.dirname, plan.documents)}):
            if file := release.file(posixpath.join(plan.source, folder, _OBJECT_NAMES)):
                plan.add(file, "segmentation")
    return plan


def _find_tasks(release: Release, scene: str, selection: Selection) -> dict[str, dict[str, CameraFile]]:
    found, failures = {}, {}
    for task in selection.tasks:
        try:
            found[task] = find_cameras(release, scene, task)
        except TaskNotFound as error:
            failures[task] = error
    if failures:
        first = next(iter(failures.values()))
        if not (found and selection.every_task):
            raise first
        notify(f"Leaving out {', '.join(failures)}. {first}")
    return found


def _chosen_images(
    plan: ScenePlan, task: str, cameras: dict[str, CameraFile], selection: Selection
) -> dict[str, str]:
    """Each image's side. Frames are counted as `Scene.task` counts them."""
    stored = np.union1d(cameras["train"].views.frames, cameras["test"].views.frames).tolist()
    chosen = choose_frames(stored, selection.frames, f"{task} in {plan.name}")
    if selection.static:
        chosen = rules_of("charge").frames_among(stored, chosen, plan.name)
    return {
        image: side
        for side in selection.sides
        for image in cameras[side].views.image_paths[np.isin(cameras[side].views.frames, chosen)]
    }


def _note_fixed_cameras(plan: ScenePlan, task: str, test: CameraFile) -> None:
    """The paper also tests Mono on four of Dense's cameras. How the release refers to them is not known."""
    names = set(test.views.camera_names)
    has_fixed = any(camera_kind(name, task) == "fixed" for name in names)
    if task.startswith("mono") and not has_fixed and len(names) < PAPER_MONO_TEST_CAMERAS:
        plan.test_cameras[task] = PAPER_MONO_TEST_CAMERAS
        notify(
            f"{test.source} lists {len(names)} of the paper's {PAPER_MONO_TEST_CAMERAS} test cameras, "
            f"and none of Dense's. Scores of {task} will be marked as partial."
        )


def _add_views(release: Release, plan: ScenePlan, images: dict[str, str], wanted: tuple[str, ...]) -> None:
    paths = {f"{plan.source}/{image}": side for image, side in images.items()}
    folders = sorted(set(map(posixpath.dirname, paths)))
    release.list_ahead(folders)
    names = {folder: sorted(release.folder(folder).files) for folder in folders}
    lacking = defaultdict(list)
    for path in paths:
        folder, image = posixpath.split(path)
        beside = _files_of_view(names[folder], image)
        for name, modality in beside.items():
            if (ALL in wanted or modality in wanted) and (file := release.file(f"{folder}/{name}")):
                plan.add(file, modality)
        for modality in wanted:
            if modality != ALL and modality not in beside.values():
                lacking[modality].append(path)
    for modality, without in lacking.items():
        # A score needs the test views' truth. Flow has no value at one end of a shot.
        needed = [p for p in without if modality == "rgb" or (paths[p] == "test" and modality != "flow")]
        fact = f"The release has no {modality} for {len(without):,} of the {len(paths):,} views chosen"
        if needed or len(without) == len(paths):
            folder, image = posixpath.split((needed or without)[0])
            others = list_some(list(_files_of_view(names[folder], image)), MOST_NAMES_SHOWN)
            raise ChargeError(
                f"{fact}, such as {folder}/{image}. It has, for that view: {others}. "
                "Choose other --modalities or --frames."
            )
        notify(f"{fact}, such as {without[0]}.")


def _files_of_view(sorted_names: list[str], image: str) -> dict[str, str]:
    """The modality of each file that is named after `image`."""
    stem = posixpath.splitext(image)[0]
    found = {}
    for separator in "._":
        first, end = (bisect_left(sorted_names, stem + s) for s in (separator, chr(ord(separator) + 1)))
        for name in sorted_names[first:end]:
            found[name] = "rgb" if name == image else modality_of(name.removeprefix(stem))
    return found
