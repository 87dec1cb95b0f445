"""`charge bench`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import charge
from charge.cli import options
from charge.errors import ChargeError


def bench(
    suite: Annotated[Path, Argument(metavar="SUITE.toml", help="The scenes, tasks, methods and seeds.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For everything. By default bench-SUITE, in this folder.")
    ] = None,
    scheduler: options.SchedulerOption = None,
    jobs: Annotated[
        int | None,
        Option(metavar="N", help="Run on this machine, N jobs at once. By default, as many as fit."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the jobs, what is done, and the expected time and disk.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Render or download, run, score and report a whole suite. Run it again to resume."""
    from charge.data.files import encode_json
    from charge.runtime.progress import notify
    from charge.workflows.bench.summary_text import describe_failures, describe_jobs, describe_outcome

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that SLURM's workers are cancelled too
    summary = charge.bench(suite, out, scheduler=scheduler, jobs=jobs, dry_run=dry_run)
    if as_json:
        sys.stdout.buffer.write(encode_json(summary))
    else:
        print(describe_jobs(summary) if dry_run else describe_outcome(summary))
    if summary.holes:
        notify(describe_failures(summary))
        raise ChargeError(
            f"{len(summary.holes)} of {len(summary.jobs)} jobs did not finish, and the report marks the "
            "holes. Correct the cause, and run the same command again."
        )
