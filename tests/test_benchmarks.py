"""The runner behind `make bench` covers every command, and measures what it says."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path

import pytest
from typer.main import get_command

from charge.cli.main import app


@pytest.fixture
def runner(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    return import_module("benchmarks.__main__")


def test_every_command_has_a_part_and_every_part_loads(runner):
    assert set(get_command(app).commands) <= set(runner.DEFAULT_PARTS)
    assert all(callable(runner.find_part(name)) for name in runner.DEFAULT_PARTS | runner.OTHER_PARTS)


def test_the_peak_is_the_jobs_own_and_a_failure_is_not_timed(runner, tmp_path):
    bench = runner.Bench(Namespace(work=tmp_path, model=None, clip=None))
    job = import_module("benchmarks.measuring").Job
    _ballast = b"x" * 200_000_000  # which a child of this process would count as its own
    assert bench.measure(job(python="held = b'x' * 100_000_000")).peak_mb == pytest.approx(125, abs=25)
    with pytest.raises(SystemExit, match="absent is not a folder"):
        bench.measure(job(command="check absent"))
