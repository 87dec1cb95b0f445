"""`charge check`."""

import sys

from typer import Exit

from charge.cli import options


def check(scene: options.SceneArgument, as_json: options.JsonOption = False) -> None:
    """Verify that a scene's files are whole, and that its cameras, depth, flow and masks agree."""
    from charge.data.files import encode_json
    from charge.report.check_text import format_check
    from charge.scoring.check import check_scene

    report = check_scene(scene)
    if as_json:
        sys.stdout.buffer.write(encode_json(report))
    else:
        print(format_check(report))
    if not report.ok:
        raise Exit(1)
