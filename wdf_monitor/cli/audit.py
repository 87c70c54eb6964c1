"""`wdf-monitor audit`."""

import json
from typing import Annotated

import typer
from rich.console import Console

from wdf_monitor.auditing import audit_files
from wdf_monitor.cli.options import ConfigOption, LogsArgument, progress_bar
from wdf_monitor.config import load_config
from wdf_monitor.export.document import to_document
from wdf_monitor.export.table import to_table


def audit(
    config: ConfigOption,
    logs: LogsArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
) -> None:
    """Certify whole files as one window. Exits 1 unless every certificate is certified."""
    with progress_bar(logs) as progress:
        report = audit_files(load_config(config), logs, progress)
    if as_json:
        print(json.dumps(to_document(report), indent=2, allow_nan=False))
    else:
        console = Console()
        console.width = console.width if console.is_terminal else 110
        console.print(to_table(report))
    raise typer.Exit(0 if report.certified else 1)
