"""A point cloud, in the 3D view."""

import numpy as np
import viser

from charge.report.point_cloud import PointCloud
from charge.report.viewer.stage import Stage

_SIZE_PER_SPACING = 0.8  # viser draws a point twice as wide as its size
_FARTHEST = 30  # on the stage. Beyond it lie the horizon and sky domes


class PointLayer:
    """viser gives a cloud one size of point, so far points, which lie far apart, get clouds of their own."""

    def __init__(self, client: viser.ClientHandle, stage: Stage, name: str) -> None:
        self._client, self._stage, self._name = client, stage, name
        self._bands: dict[int, viser.PointCloudHandle] = {}

    def show(self, cloud: PointCloud | None) -> None:
        cloud = cloud or PointCloud.joined([])
        cloud = cloud.select(cloud.depths_z < _FARTHEST * self._stage.unit)
        points = self._stage.points(cloud.positions).astype(np.float32)
        bands = np.rint(2 * np.log2(cloud.spacings / self._stage.unit)).astype(int)
        used = np.unique(bands).tolist()
        with self._client.atomic():
            for band in self._bands.keys() - used:
                self._bands.pop(band).remove()
            for band in used:
                self._bands[band] = self._client.scene.add_point_cloud(
                    f"/{self._name} {band}",
                    points[bands == band],
                    cloud.colours[bands == band],
                    point_size=_SIZE_PER_SPACING * 2 ** (band / 2),
                    point_shape="circle",
                    point_shading="flat",
                    precision="float32",
                )
