"""The tables of SUITE.toml."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from charge.methods.seeds import SEEDS
from charge.render.defaults import DEFAULT_FPS, DEFAULT_SAMPLES, DEFAULT_SIZE
from charge.scoring.protocol import METRICS
from charge.workflows.cluster.capacity import Cores, Gigabytes, Needs
from charge.workflows.cluster.dispatch import DEFAULT_RETRIES

SUITE_FORMAT_VERSION = 1
Name = Annotated[str, Meta(pattern=r"^\w[\w .+-]{0,99}\Z")]  # it becomes a folder's
Names = Annotated[list[str], Meta(min_length=1)]
Seeds = Annotated[list[Annotated[int, Meta(ge=0, lt=SEEDS)]], Meta(min_length=1)]


class _Table(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class _JobTable(_Table, kw_only=True):
    cores: Cores | None = None
    memory_gb: Gigabytes | None = None
    gpu: bool | None = None

    @property
    def needs(self) -> Needs:
        return Needs(self.cores, self.memory_gb, self.gpu)


class ShotTable(_JobTable, kw_only=True):
    """`[shots.NAME]`, whose keys are the options of `charge render`. `[render]` holds their defaults."""

    source: str | None = None  # by default, the built-in shot of that name
    size: str = "{}x{}".format(*DEFAULT_SIZE)
    fps: int = DEFAULT_FPS
    frames: str | None = None
    samples: int = DEFAULT_SAMPLES
    cameras: str = "*"
    rig: str | None = None
    scene: str | None = None
    clip: str | None = None
    height: float | None = None
    set: str | None = None
    at: tuple[float, float] | None = None
    sky: str | None = None
    trusted: bool = False
    allow_missing: bool = False
    blender: str | None = None


class _Shared(_JobTable, kw_only=True):
    """The keys of `[[runs]]` and `[[static]]` that the top of the file may give for all."""

    preset: str = "quick"
    seeds: Seeds = msgspec.field(default_factory=lambda: [0])
    metrics: Names = msgspec.field(default_factory=lambda: list(METRICS))
    downscale: Annotated[int, Meta(ge=1)] = 1
    lpips_weights: str | None = None


class _Group(_Shared, kw_only=True):
    scenes: Names | None = None  # by default, all
    tasks: Names
    settings: dict[str, Any] = {}
    frames: str | None = None
    label: Name | None = None  # tells apart the folders of one method with different settings


class RunsTable(_Group, kw_only=True):
    methods: Names
    side_inputs: list[str] = []
    ssim: str = "standard"
    lpips: str = "vgg"


class StaticTable(_Group, kw_only=True):
    models: Names
    protocol: str = "charge"


class SuiteTable(_Shared, kw_only=True):
    """The inner tables are read one by one, since msgspec's errors leave out a dictionary's keys."""

    format_version: Literal[1] = 1
    title: str | None = None
    retries: Annotated[int, Meta(ge=0, le=100)] = DEFAULT_RETRIES
    download: list[Name] = []
    folders: list[str] = []
    render: dict[str, Any] = {}
    shots: dict[str, Any] = {}
    runs: list[dict[str, Any]] = []
    static: list[dict[str, Any]] = []
    slurm: dict[str, Any] | None = None

    def shared(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _Shared.__struct_fields__}
