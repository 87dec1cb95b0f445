"""`charge download`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import charge
from charge.cli import options


def download(
    scenes: Annotated[
        list[str], Argument(metavar="SCENE...", help="Such as 050_0130, or all.", show_default=False)
    ],
    task: Annotated[
        list[str],
        Option("--task", metavar="TASKS", help="Such as sparse-3. Several are separated by commas; or all."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Each scene becomes DIR/SCENE.")] = Path("data"),
    modalities: Annotated[
        list[str] | None,
        Option(
            "--modalities",
            "--modality",
            metavar="NAMES",
            help="Separated by commas: rgb, dynamic_mask, depth, segmentation, normals, flow, uv, or all. "
            "RGB always comes. fov_overlap needs depth.  [default: rgb,dynamic_mask]",
        ),
    ] = None,
    frames: options.FramesOption = None,
    views: Annotated[str, Option(metavar="SET", help="all, train or test.")] = "all",
    static: Annotated[
        bool, Option("--static", help="Only the static benchmark's instants, with the depth that it needs.")
    ] = False,
    link: Annotated[
        bool, Option("--link", help="Keep the files in the hub's cache, and put symbolic links in DIR.")
    ] = False,
    without: Annotated[
        list[str] | None, Option(metavar="REPOSITORY", help="Take nothing from this repository.")
    ] = None,
    threads: Annotated[int, Option(metavar="N", help="Transfers at once.")] = 4,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the size and the licence, and stop.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before fetching.")] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Fetch the part of the official release that a task needs, from huggingface.co."""
    import msgspec

    from charge.data.files import encode_json
    from charge.runtime.progress import notify

    done = charge.download(
        scenes,
        out,
        tasks=",".join(task),
        modalities=",".join(modalities or ["rgb,dynamic_mask"]),
        frames=options.parse_frames(frames),
        views=views,
        static=static,
        link=link,
        without=without or (),
        threads=threads,
        dry_run=dry_run,
        confirm=None if yes or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()) else _ask,
    )
    if not dry_run:
        notify(f"All {done.files:,} files are verified.")
    if not dry_run and views != "train":
        name, root = next(iter(done.scenes.items()))
        part = ["--frames", frames] if frames else []
        command, scored = ("score-static", "PREDICTIONS") if static else ("score", "RENDERS")
        line = shlex.join(["charge", command, str(root), scored, "--task", done.tasks[name][0], *part])
        notify(f"To score: {line}")
    if as_json:
        sys.stdout.buffer.write(encode_json(msgspec.to_builtins(done, enc_hook=str)))
    elif not dry_run:
        print(*done.scenes.values(), sep="\n")


def _ask() -> None:
    typer.confirm("Download?", default=True, abort=True, err=True)
