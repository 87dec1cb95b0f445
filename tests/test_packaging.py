"""The built wheel, away from the checkout, and the dependencies that it declares."""

import ast
import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src/charge"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

# These live in Blender's own environment, or are installed from their source.
INSTALLED_APART = {"bpy", "cycles", "_cycles", "mathutils", "tapnet"}
# pip installs Blender, Dask's TLS needs cryptography, and the other two are tapnet's.
USED_WITHOUT_AN_IMPORT = {"pip", "cryptography", "dm-tree", "einshape"}
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["bpy", "dask", "distributed", "viser", "gsplat", "transformers"]))
from charge.cli.main import main
main()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The folder into which the wheel is installed, without its dependencies."""
    folder = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, ROOT], check=True)
    (wheel,) = folder.glob("*-py3-none-any.whl")
    subprocess.run([*pip, "install", "--no-deps", "--no-compile", "-t", folder / "site", wheel], check=True)
    return folder / "site"


def files_in(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in files if "__pycache__" not in path.parts}


def imported_modules():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_wheel_holds_the_command_and_every_file_of_the_package(site):
    assert (site / "bin/charge").exists()
    assert files_in(site / "charge") == files_in(PACKAGE)


def test_the_wheel_scores_and_reports_without_blender_or_any_extra(site, tiny_scene, tiny_renders, tmp_path):
    def charge(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site), "CHARGE_BLENDER": "absent"}
        command = [sys.executable, "-c", WITHOUT_EXTRAS, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment)

    scoring = "score", tiny_scene, tiny_renders, "--task", "dense", "--out", "result.json", "--json"
    summary = json.loads(charge(*scoring))["summary"]
    assert summary["psnr_d"] == pytest.approx(28.1308, abs=1e-4) and 0 < summary["lpips_d"] < 1
    charge("report", "result.json", "--out", "report", "--pictures", "none")
    assert "28.13" in (tmp_path / "report/index.html").read_text()


def test_each_imported_library_is_declared_and_each_declared_one_is_used():
    extras = [lines for extra, lines in PROJECT["optional-dependencies"].items() if extra != "dev"]
    lines = [line for group in (PROJECT["dependencies"], *extras) for line in group]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    modules = set(imported_modules()) - sys.stdlib_module_names - INSTALLED_APART - {"charge"}
    distributions = packages_distributions()
    used = {canonicalize_name(distributions.get(module, [module])[0]) for module in modules}
    assert declared == used | USED_WITHOUT_AN_IMPORT
