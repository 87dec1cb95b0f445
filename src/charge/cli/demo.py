"""`charge demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="For all that it makes.")] = Path("charge-demo"),
) -> None:
    """Render a small built-in shot, train methods on it, score them and write the report."""
    from charge.report.terminal import print_results
    from charge.workflows.demo import demo

    results, picture, report = demo(out)
    print_results(*results)
    print(f"A picture of all modalities and of the renders: {picture}")
    print(f"The report: {report.absolute()}")
