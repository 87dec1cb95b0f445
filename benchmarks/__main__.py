"""Time every command and its Python form, and print a Markdown table. Linux only.

    make bench ARGS="[PART ...] [OPTION ...]"

Inputs are made on first use and kept under --work. A peer is left out unless its option is given.
"""

import argparse
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from time import monotonic

from platformdirs import user_cache_path

from benchmarks.measuring import HEADINGS, Bench, print_row, seconds
from charge.runtime.parallel import usable_cores

# The module of `parts` that has each one's function: `time_score_static` for `score-static`.
DEFAULT_PARTS = {
    "start": "reading",
    "read": "reading",
    "check": "reading",
    "info": "reading",
    "view": "reading",
    "score": "scoring",
    "lpips": "scoring",
    "score-static": "scoring",
    "report": "reporting",
    "rasteriser": "rasteriser",
    "run": "running",
    "run-static": "running",
    "video": "running",
    "ply": "running",
    "bench": "running",
    "download": "converting",
    "import": "converting",
    "export": "converting",
    "rig": "rendering",
    "render": "rendering",
    "render-peers": "rendering",
    "demo": "rendering",
}
OTHER_PARTS = {
    "annotations": "rendering",
    "training-step": "training_step",
    "viewer-rate": "viewer_rate",
    "workers": "cluster",
    "slots": "cluster",
    "quality": "quality",
}


def find_part(name: str) -> Callable[[Bench], None]:
    module = import_module(f"benchmarks.parts.{(DEFAULT_PARTS | OTHER_PARTS)[name]}")
    return getattr(module, f"time_{name.replace('-', '_')}")


def parse_options() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts_help = f"by default {', '.join(DEFAULT_PARTS)}. Only when named: {', '.join(OTHER_PARTS)}"
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(DEFAULT_PARTS), help=parts_help)
    parser.add_argument("--only", default="", metavar="REGEX", help="of the rows' first two cells")
    parser.add_argument("--work", type=path, default=user_cache_path("charge") / "benchmarks")
    parser.add_argument("--model", type=path, help="an animated model to film, in place of a built-in shot")
    parser.add_argument("--clip", help="of the model")
    parser.add_argument(
        "--lpips", type=path, metavar="FOLDER", help="pip install --no-deps --target FOLDER lpips"
    )
    parser.add_argument("--opensplat", type=path, metavar="FILE.so", help="see parts/rasteriser.py")
    parser.add_argument("--blenderproc", type=path, metavar="CHECKOUT")
    parser.add_argument(
        "--blenderproc-python", type=path, metavar="FILE", help="with its bpy and dependencies"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - {*DEFAULT_PARTS, *OTHER_PARTS}:
        parser.error(f"there is no part {min(unknown)}")
    return options


def main() -> None:
    options, started = parse_options(), monotonic()
    options.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(options)
    print_row(*HEADINGS)
    print_row(*["---"] * len(HEADINGS))
    for name in options.parts:
        find_part(name)(bench)
    print(f"\nAll of it took {seconds(monotonic() - started)}, on {usable_cores()} cores.")


if __name__ == "__main__":
    main()
