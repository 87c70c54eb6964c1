"""`wdf-monitor audit`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from wdf_monitor.auditing import Evidence, audit_files
from wdf_monitor.cli.options import ConfigOption, LogsArgument, progress_bar
from wdf_monitor.config import load_config
from wdf_monitor.export.document import to_document
from wdf_monitor.export.table import to_table


def audit(
    config: ConfigOption,
    logs: LogsArgument,
    labels: Annotated[list[Path] | None, typer.Option(help="A file of labels by id; may be repeated.")] = None,
    attributes: Annotated[list[Path] | None, typer.Option(help="A file of attributes by id or subject.")] = None,
    since: Annotated[str | None, typer.Option(help="Only predictions made at this time or later.")] = None,
    until: Annotated[str | None, typer.Option(help="Only predictions made before this time.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
) -> None:
    """Certify whole files as one window. Exits 1 unless every certificate is certified."""
    evidence = Evidence(logs, labels or (), attributes or (), since, until)
    with progress_bar(evidence.files) as progress:
        report = audit_files(load_config(config), evidence, progress)
    if as_json:
        print(json.dumps(to_document(report), indent=2, allow_nan=False))
    else:
        console = Console()
        console.width = console.width if console.is_terminal else 110
        console.print(to_table(report))
    raise typer.Exit(0 if report.certified else 1)
