"""Reading a suite file into its scenes and jobs. Nothing here imports a method."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charge.data.files import read_toml, require_known_version
from charge.data.scene import open_scene
from charge.scoring.protocol import require_choice
from charge.workflows.bench.jobs import Job, RunJob
from charge.workflows.bench.run_tables import read_runs
from charge.workflows.bench.scenes import RELEASE_FRAMES, Released, Rendered, Source
from charge.workflows.bench.schema import SUITE_FORMAT_VERSION, Name, ShotTable, SuiteTable
from charge.workflows.bench.shots import ShotReader
from charge.workflows.bench.suite_file import SuiteFile
from charge.workflows.cluster.slurm import Slurm


@dataclass(frozen=True)
class Suite:
    file: SuiteFile
    out: Path
    title: str
    retries: int
    slurm: Slurm | None
    sources: dict[Path, Source]  # by the scene's folder
    jobs: list[Job]  # each scene's comes before its runs

    @property
    def runs(self) -> list[RunJob]:
        return [job for job in self.jobs if isinstance(job, RunJob)]


def read_suite(path: Path, out: Path) -> Suite:
    file, document = SuiteFile(path), read_toml(path, dict[str, Any])
    version = file.convert("format_version", document.get("format_version", 1), int)
    require_known_version(path, version, SUITE_FORMAT_VERSION)
    top = file.convert("", document, SuiteTable)
    slurm = None if top.slurm is None else file.convert("slurm", top.slurm, Slurm)
    sources = _by_name(file, list(_read_sources(file, top, out)))
    runs = read_runs(file, top, sources, out)
    by_root = {source.root: source for source in sources.values()}
    jobs = list(_with_scenes_jobs(runs, by_root))
    return Suite(file, out, top.title or path.stem, top.retries, slurm, by_root, jobs)


def _read_sources(file: SuiteFile, top: SuiteTable, out: Path) -> Iterator[Source]:
    for index, name in enumerate(top.download):
        with file.at(key := f"download[{index}]"):
            require_choice(name, RELEASE_FRAMES, "scene of the release named")
        yield Released(key, out / "release" / name, out)
    for index, folder in enumerate(top.folders):
        with file.at(key := f"folders[{index}]"):
            scene = open_scene(file.path_of(folder))
        yield Source(key, scene.root)
    file.convert("render", top.render, ShotTable)
    for name, given in top.shots.items():
        file.convert(key := f"shots.{name}", name, Name)
        shot = ShotReader(file, name, top.render, file.convert(key, given, dict))
        yield Rendered(key, out / "scenes" / name, out, shot.order(), shot.table.needs)


def _by_name(file: SuiteFile, sources: list[Source]) -> dict[str, Source]:
    """A scene's name is its folder's."""
    if not sources:
        raise file.error("shots", "The suite has no scene. Add [shots.NAME], `download` or `folders`.")
    seen: dict[str, Source] = {}
    for source in sources:
        twin = seen.setdefault(source.root.name.casefold(), source)
        if twin is not source:
            raise file.error(
                source.key, f"`{twin.key}` is also named {twin.root.name}. Rename or remove one."
            )
    return {source.root.name: source for source in sources}


def _with_scenes_jobs(runs: list[RunJob], sources: dict[Path, Source]) -> Iterator[Job]:
    """A scene that nothing runs on is not made."""
    by_scene = defaultdict(list)
    for run in runs:
        by_scene[run.scene].append(run)
    for root, source in sources.items():
        if by_scene[root] and (making := source.job(by_scene[root])):
            yield making
        yield from by_scene[root]
