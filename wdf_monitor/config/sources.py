"""The `sources` section."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, model_validator

from wdf_monitor.config.fields import Address, File, Name, Section, split_address


class _Source(Section):
    name: Name | None = None
    format: Literal["records"] = "records"


class HttpSource(_Source):
    type: Literal["http"]
    listen: Address = "127.0.0.1:9781"
    token: Annotated[SecretStr, Field(min_length=1)] | None = None
    allow_unauthenticated: bool = False

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if not (self.token or self.allow_unauthenticated or _is_loopback(split_address(self.listen)[0])):
            raise ValueError(
                "whoever can post rows can forge a certificate, so a listener beyond loopback needs "
                "a token, or allow_unauthenticated: true"
            )
        return self


class FileSource(_Source):
    type: Literal["file"]
    path: File


SourceConfig = Annotated[HttpSource | FileSource, Field(discriminator="type")]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
