"""The script that Blender starts. It loads this folder as a package, since Charge is not installed there."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location("charge_blender", Path(__file__).with_name("__init__.py"))
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{spec.name}.channel").serve()
