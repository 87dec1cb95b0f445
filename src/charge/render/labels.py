"""Segmentation ids: one for each object or instance in the whole shot."""

from collections.abc import Sequence

import numpy as np

from charge.data.manifest import SceneObject
from charge.render.blender.instances import NOT_AN_INSTANCE

_LARGEST_ID = 2**16 - 1
_TAG_TOLERANCE = 3e-7  # a tag is a float32 in [1, 2), so it is this far from its random number at most


class Labels:
    """Surfaces are keyed by (object index, instance's random number), and come sorted by that key.

    A pixel first resolves to a row of this table. Rows 1 to N are the surfaces. Row 0 is the sky. The
    rest stand in for an object index whose instance could not be told.
    """

    def __init__(self, keys: np.ndarray, names: Sequence[str], dynamic: np.ndarray) -> None:
        self.surveyed = keys, names, dynamic  # from which another process can make the same labels
        self.anything_moves = bool(dynamic.any())
        self._tags = _tags(keys)
        self._is_shared = np.bincount(keys[:, 0], minlength=_LARGEST_ID + 1) > 1  # by object index
        rows, self._row_by_index = _rows(keys, names, dynamic)
        ids = self._groups(rows)
        self._id_by_row = ids.astype(np.uint16)
        self.objects = _objects_by_id(ids[1:].tolist(), rows[1:])
        self.is_dynamic = np.array([False, *(self.objects[id_].dynamic for id_ in sorted(self.objects))])

    def segment(self, index: np.ndarray, tag: np.ndarray) -> np.ndarray:
        """(H, W) ids from the object index pass and the pass of `blender/instance_tags.py`."""
        rows = self._row_by_index[index]
        shared = self._is_shared[index]
        if shared.any():
            mantissa, _ = np.frexp(tag[shared][:, :3].max(axis=1))
            random = np.where(mantissa > 0, 2 * mantissa.astype(np.float64) - 1, np.nan)
            rows[shared] = self._nearest_rows(2 * index[shared] + random, rows[shared])
        return self._id_by_row[rows]

    def flags(self, keys: list[list[int]]) -> np.ndarray:
        """A table by id that is true for the surfaces with these keys, and for pixels of no known surface."""
        table = np.zeros(len(self.is_dynamic), bool)
        key_array = np.array(keys, np.int64).reshape(-1, 2)
        others = self._row_by_index[key_array[:, 0]]
        table[self._id_by_row[self._nearest_rows(_tags(key_array), others)]] = True
        table[self._id_by_row[others[others > len(self._tags)]]] = True
        return table

    def _nearest_rows(self, tags: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        nearest = np.searchsorted((self._tags[1:] + self._tags[:-1]) / 2, tags)
        return np.where(np.abs(self._tags[nearest] - tags) <= _TAG_TOLERANCE, nearest + 1, otherwise)

    def _groups(self, rows: list[SceneObject]) -> np.ndarray:
        """Each row's id. Instances whose tags cannot be told apart share one."""
        starts_group = np.ones(len(rows), bool)
        starts_group[2 : len(self._tags) + 1] = np.diff(self._tags) > _TAG_TOLERANCE
        groups = np.cumsum(starts_group) - 1
        if groups[-1] <= _LARGEST_ID:
            return groups
        # Too many for 16 bits: the instances of one source share an id, the moving apart from the still.
        ids: dict[tuple[str, bool], int] = {}
        moves = np.bincount(groups, [row.dynamic for row in rows])[groups] > 0
        kinds = zip((_family(row.name) for row in rows), moves.tolist(), strict=True)
        return np.array([ids.setdefault(kind, len(ids)) for kind in kinds])


def _rows(
    keys: np.ndarray, names: Sequence[str], dynamic: np.ndarray
) -> tuple[list[SceneObject], np.ndarray]:
    """The table, and the row that each object index leads to when no instance is told."""
    rows = [SceneObject("sky", False), *map(SceneObject, names, map(bool, dynamic))]
    # An index that the survey never met belongs to something too short-lived for it.
    row_by_index = np.full(_LARGEST_ID + 1, len(rows))
    rows.append(SceneObject("(short-lived objects)", True))
    row_by_index[0] = 0
    distinct, starts, counts = np.unique(keys[:, 0], return_index=True, return_counts=True)
    for index, start, count in zip(distinct, starts, counts, strict=True):
        if count == 1 or keys[start, 1] == NOT_AN_INSTANCE:
            row_by_index[index] = start + 1
        else:
            row_by_index[index] = len(rows)
            any_moves = bool(dynamic[start : start + count].any())
            rows.append(SceneObject(f"{_family(names[start])}/(other instances)", any_moves))
    return rows, row_by_index


def _objects_by_id(ids: list[int], rows: list[SceneObject]) -> dict[int, SceneObject]:
    objects: dict[int, SceneObject] = {}
    for id_, row in zip(ids, rows, strict=True):
        if twin := objects.get(id_):
            objects[id_] = SceneObject(f"{_family(twin.name)}/(several)", twin.dynamic or row.dynamic)
        else:
            objects[id_] = row
    return objects


def _tags(keys: np.ndarray) -> np.ndarray:
    """One rising number for each key, with a gap between objects."""
    return 2 * keys[:, 0] + np.where(keys[:, 1] == NOT_AN_INSTANCE, -0.5, keys[:, 1] / (2**32 - 1))


def _family(name: str) -> str:
    """An instance is named `instancer/source/number`."""
    return name.rpartition("/")[0] or name
