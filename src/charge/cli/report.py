"""`charge report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import charge
from charge.errors import ChargeError


def report(
    results: Annotated[
        list[Path], Argument(metavar="RESULT...", help="Result files, or folders above some.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The site's folder. An earlier report is replaced.")],
    title: Annotated[str, Option(metavar="TEXT", help="The first page's heading.")] = "Charge results",
    pictures: Annotated[
        str,
        Option(
            metavar="CHOICE",
            help="auto shows fewer views and videos in a large report, all shows them without loss "
            "for every scene, and none reads no image.",
        ),
    ] = "auto",
    names: Annotated[
        list[str] | None,
        Option("--name", metavar="NAME=PATH", help="Name the method of the results at or below PATH."),
    ] = None,
) -> None:
    """Write results as a static site, with LaTeX, Markdown and CSV tables."""
    given = dict(map(_parse_name, names or []))
    print(charge.write_report(results, out, title=title, pictures=pictures, names=given))


def _parse_name(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not (name.strip() and path):
        raise ChargeError(f"--name {text!r} is not NAME=PATH. Write, for example, --name ours=results/ours.")
    return path, name.strip()
