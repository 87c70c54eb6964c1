"""The keys of a source that say how its messages are read."""

from typing import Literal

from wdf_monitor.config.fields import Section


class Format(Section):
    format: Literal["records"] = "records"
