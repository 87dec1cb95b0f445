"""Finding Blender: the user's own, or the `bpy` wheel in an environment that is made on first use.

The wheel is tied to one Python and to NumPy 1, so it cannot share an environment with Charge.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from charge.errors import ChargeError
from charge.runtime.progress import notify

BPY_VERSION = "4.5.18"
_BPY_PYTHON = "3.11"
_SYSTEM_PACKAGES = ["libx11-6", "libxrender1", "libxfixes3", "libxi6", "libxkbcommon0", "libsm6", "libgl1"]
_BLENDER_OPTIONS = ["--background", "--factory-startup", "--disable-autoexec", "--python-exit-code", "1"]
_OWN_BLENDER = "name your own Blender, 4.2 or later, with --blender or CHARGE_BLENDER"


def blender_command(script: Path, blender: str | Path | None = None) -> list[str]:
    """`blender` is Blender's own program, or a Python that has bpy."""
    chosen = blender or os.environ.get("CHARGE_BLENDER") or managed_python()
    program = shutil.which(chosen)
    if program is None:
        raise ChargeError(f"{chosen} is not a program that can be run. Correct --blender or CHARGE_BLENDER.")
    if Path(program).name.lower().startswith("python"):
        return [program, "-I", str(script)]
    return [program, *_BLENDER_OPTIONS, "--python", str(script)]


def managed_python() -> Path:
    cache = Path(os.environ.get("CHARGE_CACHE") or user_cache_path("charge"))
    folder = cache / f"bpy-{BPY_VERSION}"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed = folder / "installed"
    if not (installed.exists() and python.exists()):
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (installed.exists() and python.exists()):
                _install(folder, python)
                installed.touch()
    return python


def explain_missing_library(log: str) -> str | None:
    """The remedy, if Blender's output shows that it failed to load a system library."""
    if found := re.search(r"(lib[\w.+-]+): cannot open shared object", log):
        return (
            f"Blender needs the system library {found[1]}. On Debian or Ubuntu, run: "
            f"sudo apt-get update && sudo apt-get install -y {' '.join(_SYSTEM_PACKAGES)}"
        )
    return None


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2] or "no output"


def _install(folder: Path, python: Path) -> None:
    base = next((path for path in _python_candidates() if _is_bpy_python(path)), None)
    if base is None:
        raise ChargeError(
            f"Rendering needs Python {_BPY_PYTHON} for Blender's wheel, and none is on the PATH. Install it "
            f"beside this one (for instance with `uv python install {_BPY_PYTHON}`), or {_OWN_BLENDER}."
        )
    notify(f"Installing Blender {BPY_VERSION} (about 800 MB) in {folder}. This happens once.")
    create = [base, "-m", "venv", "--clear", "--without-pip", str(folder)]
    pip = [sys.executable, "-m", "pip", "--python", str(python)]
    for command in (create, [*pip, "install", "-q", f"bpy=={BPY_VERSION}", "numpy<2"]):
        if (done := _run(command)).returncode:
            raise ChargeError(
                f"Blender could not be installed. `{shlex.join(command)}` ended with: "
                f"{last_line(done.stdout)}\nCheck the network and the disk, or {_OWN_BLENDER}."
            )
    can_install = shutil.which("apt-get") and os.geteuid() == 0
    if can_install and explain_missing_library(_run([str(python), "-I", "-c", "import bpy"]).stdout):
        notify(f"Installing the system libraries that Blender needs: {' '.join(_SYSTEM_PACKAGES)}")
        _run(["apt-get", "update"])
        _run(["apt-get", "install", "-y", "--no-install-recommends", *_SYSTEM_PACKAGES])


def _python_candidates() -> Iterator[str]:
    yield sys.executable
    for folder in os.get_exec_path():  # every one, since a version manager's shim may lead nowhere
        if found := shutil.which(f"python{_BPY_PYTHON}", path=folder):
            yield found


def _is_bpy_python(path: str) -> bool:
    return _run([path, "--version"]).stdout.startswith(f"Python {_BPY_PYTHON}.")


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
