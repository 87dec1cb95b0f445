"""`charge demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from charge.cli import options


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for all that it makes.")] = Path(
        "charge-demo"
    ),
) -> None:
    """Render a small built-in shot, run a baseline on it and score that."""
    from charge.workflows.demo import demo

    result, picture = demo(out)
    options.show_result(result, as_json=False)
    print(f"A picture of all modalities: {picture}")
