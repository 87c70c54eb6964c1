"""`wdf-monitor init`."""

from pathlib import Path
from typing import Annotated

import typer

from wdf_monitor.drafting import survey, write_config


def init(
    model: Annotated[Path, typer.Option(help="The ONNX file that is served.")],
    sample: Annotated[Path, typer.Option(help="A log of some thousand of its predictions.")],
    attribute: Annotated[str, typer.Option(help="The field that holds the protected attribute.")],
    label: Annotated[str | None, typer.Option(help="The field that holds the true outcome.")] = None,
    features: Annotated[
        str | None, typer.Option(help="The columns of a single-tensor model in order, with commas between them.")
    ] = None,
) -> None:
    """Print a commented, working configuration for a model."""
    names = [name.strip() for name in features.split(",")] if features else None
    print(write_config(survey(model, sample, attribute, label, names)), end="")
