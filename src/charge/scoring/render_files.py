"""Finding each test view's one file in a folder of renders."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from charge.errors import ChargeError

RENDER_SUFFIXES = (".png", ".webp", ".jpg", ".jpeg", ".npy")


def find_files(folder: Path, names: Mapping[str, Sequence[str]], remedy: str) -> dict[str, Path]:
    """By view, the file that has one of its `names` and any image's suffix. Other files are ignored."""
    listing = cache(images_by_stem)
    found, missing = {}, []
    for view_name, own_names in names.items():
        places = [folder / name for name in own_names]
        candidates = [path for place in places for path in listing(place.parent).get(place.name, [])]
        if len(candidates) > 1:
            raise ChargeError(f"{' and '.join(map(str, candidates))} are renders of one view. Keep only one.")
        if candidates:
            found[view_name] = candidates[0]
        else:
            missing.append(places[0])
    if missing:
        raise ChargeError(
            f"{missing[0]}.png is missing ({len(missing)} of {len(names)} test views have no render "
            f"as {', '.join(RENDER_SUFFIXES)}). {remedy}"
        )
    return found


def images_by_stem(folder: Path) -> dict[str, list[Path]]:
    images = defaultdict(list)
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.suffix.lower() in RENDER_SUFFIXES:
            images[path.stem].append(path)
    return images


def numbered_images(folder: Path) -> dict[str, list[Path]]:
    return {stem: paths for stem, paths in images_by_stem(folder).items() if stem.isdecimal()}
