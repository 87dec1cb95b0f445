"""Every figure of a rig. This is also the schema of RIG.toml, whose comments are these descriptions."""

from typing import Annotated

from msgspec import Meta, Struct


def _within(low: float, high: float, description: str) -> Meta:
    return Meta(gt=low, le=high, description=description)


Finite = Annotated[float, Meta(gt=-1e9, lt=1e9)]


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class DenseSettings(_Section, frozen=True):
    rows: Annotated[int, _within(2, 32, "Rows of training cameras, from the lowest")] = 5
    columns: Annotated[int, _within(2, 32, "Columns of training cameras, from the left")] = 5
    azimuth_step: Annotated[float, _within(0, 120, "Degrees between columns")] = 10.0
    elevation_step: Annotated[float, _within(0, 60, "Degrees between rows")] = 6.0


class SparseSettings(_Section, frozen=True):
    azimuth_offset: Annotated[
        Finite | None, Meta(description="Degrees to the right of Dense's middle; negative is to the left")
    ] = None
    elevation_offset: Annotated[float, _within(-180, 180, "Degrees above Dense's middle")] = 0.0
    azimuth_span: Annotated[float, _within(0, 180, "Training cameras reach this far to each side")] = 25.0
    elevation_span: Annotated[float, _within(0, 90, "Training cameras reach this far up and down")] = 10.0
    test_reach: Annotated[float, _within(-1, 90, "Test cameras reach this many degrees farther")] = 10.0


class MonoSettings(_Section, frozen=True):
    fast_speed: Annotated[float, _within(0, 1000, "Metres a second")] = 0.5
    slow_speed: Annotated[float, _within(0, 1000, "Metres a second")] = 0.15
    baseline: Annotated[float, _within(0, 1000, "Metres from the training camera to Left1x")] = 0.065
    orbit_radius: Annotated[float, _within(0, 1000, "Metres from the training camera to Orbital")] = 0.13
    orbit_period: Annotated[float, _within(0, 1e6, "Seconds for one orbit")] = 2.0
    smoothing: Annotated[float, _within(0.5, 1, "Share of its heading that a random walk keeps")] = 0.6
    seed: Annotated[int, _within(-1, 2**31, "Another seed gives other random walks")] = 0


class RigSettings(_Section, frozen=True):
    """A field that is None is chosen from the shot."""

    centre: Annotated[
        tuple[Finite, Finite, Finite] | None,
        Meta(description="The point that every camera looks at, in metres"),
    ] = None
    radius: Annotated[
        Annotated[float, Meta(gt=0, lt=1e9)] | None, Meta(description="Metres from there to the cameras")
    ] = None
    azimuth: Annotated[
        Finite | None, Meta(description="Where Dense's middle stands: degrees from +X towards +Y")
    ] = None
    elevation: Annotated[Finite | None, Meta(description="And its degrees above the horizon")] = None
    lens_mm: Annotated[float, _within(1, 5000, "Focal length")] = 35.0
    sensor_mm: Annotated[float, _within(1, 1000, "The sensor's width")] = 36.0
    dense: DenseSettings = DenseSettings()
    sparse: SparseSettings = SparseSettings()
    mono: MonoSettings = MonoSettings()
