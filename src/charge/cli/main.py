"""The `charge` command. A command's module imports its heavy libraries only when the command runs."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from charge import __version__
from charge.cli import (
    bench,
    check,
    demo,
    download,
    export,
    importing,
    info,
    render,
    report,
    run,
    score,
    static,
    trained,
    view,
)
from charge.errors import ChargeError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
app.command()(demo.demo)
app.command()(render.render)
app.command()(render.rig)
app.command()(check.check)
app.command()(info.info)
app.command()(run.run)
app.command()(score.score)
app.command()(static.run_static)
app.command()(static.score_static)
app.command()(report.report)
app.command()(view.view)
app.command()(bench.bench)
app.command()(download.download)
app.command("import")(importing.import_)
app.command()(export.export)
app.command()(trained.video)
app.command()(trained.ply)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"charge {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Render animated scenes into multi-view 4D data sets, and score view synthesis on them."""


def main() -> None:
    # Importing Numba or torch makes many objects that never die. Not searching them for cycles, during the
    # import and again at exit, saves a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="charge")
    except ChargeError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(
            f"Error: {where}{error.strerror or error}. Check the path, its permissions and the free space."
        )
