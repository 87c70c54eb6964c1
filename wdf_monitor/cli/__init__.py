"""The command line: one command a file."""

import io
import logging
import os
import sys
from typing import Annotated

# The matrices are small, and a BLAS sizes its pool from the host, not the container. This must precede numpy's import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import typer

from wdf_monitor.cli import audit, calibrate, check, demo, init, margins, repair, run
from wdf_monitor.cli.logs import log_for_people
from wdf_monitor.errors import InputError
from wdf_monitor.version import VERSION

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS = (demo.demo, init.init, check.check, audit.audit, margins.margins, calibrate.calibrate, repair.repair)
for command in (*_COMMANDS, run.run):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(VERSION)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Certify that a deployed model is fair, and stays fair if its data drifts."""


def main() -> None:
    """Exit status: 0 success, 1 an audit or a repair did not certify, 2 bad usage or input, 3 an internal error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # what `init` and `margins` print is saved, and read back as UTF-8
    log_for_people()
    try:
        app(prog_name="wdf-monitor")
    except InputError as error:
        logging.getLogger(__name__).error("%s", error)
        sys.exit(2)
    except Exception:
        logging.getLogger(__name__).exception("internal error; please report it with these lines")
        sys.exit(3)
