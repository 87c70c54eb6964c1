"""`wdf-monitor audit`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from wdf_monitor.auditing import Evidence, audit_files
from wdf_monitor.cli.options import ConfigOption, LogsArgument, progress_bar
from wdf_monitor.config import load_config
from wdf_monitor.errors import InputError
from wdf_monitor.export.document import to_document
from wdf_monitor.export.page import to_page
from wdf_monitor.export.table import to_table


def audit(
    config: ConfigOption,
    logs: LogsArgument,
    labels: Annotated[list[Path] | None, typer.Option(help="A file of labels by id; may be repeated.")] = None,
    attributes: Annotated[list[Path] | None, typer.Option(help="A file of attributes by id or subject.")] = None,
    since: Annotated[str | None, typer.Option(help="Only predictions made at this time or later.")] = None,
    until: Annotated[str | None, typer.Option(help="Only predictions made before this time.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="OUT", help="Also write the report as one HTML file.")] = None,
) -> None:
    """Certify whole files as one window. Exits 1 unless every certificate is certified."""
    evidence = Evidence(logs, labels or (), attributes or (), since, until)
    if html:
        _check_destination(html)
    with progress_bar(evidence.files) as progress:
        report = audit_files(load_config(config), evidence, progress)
    if as_json:
        print(json.dumps(to_document(report), indent=2, allow_nan=False))
    else:
        console = Console()
        console.width = console.width if console.is_terminal else 110
        console.print(to_table(report))
    if html:
        with _writing(html):
            html.write_text(to_page(report), "utf-8")
    raise typer.Exit(0 if report.certified else 1)


def _check_destination(path: Path) -> None:
    """Fail before the long read, and leave the path as it was."""
    with _writing(path):
        # `--html logs/*`, with OUT forgotten, must not cost the first log.
        if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
            with path.open("rb") as file:
                if not b"<!doctype html>".startswith(file.read(15)):
                    raise InputError(f"--html: {path} exists and is not a page; name another file to write")
        existed = os.path.lexists(path)
        path.open("a").close()
        if not existed:
            path.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"--html: cannot write {path}: {error.strerror}; choose another path") from None
