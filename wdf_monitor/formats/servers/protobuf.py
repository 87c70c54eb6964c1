"""The Open Inference Protocol's gRPC messages, with only the fields that are read."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from wdf_monitor.formats.servers.limits import MAX_VALUES, PayloadError, too_large
from wdf_monitor.formats.servers.tensors import Tensor, checked_shape, from_raw, texts_of

#: gRPC's own default. Parsed, a message can take twenty times its size.
MAX_BYTES = 4 << 20
_MOST_TENSORS = 10_000

# Inner messages are declared as bytes, which is the same on the wire, so that they can be counted before parsing.
# A star marks a repeated field.
_MESSAGES = {
    "Request": {"id": (3, "string"), "tensors": (5, "*bytes"), "raw": (7, "*bytes")},
    "Response": {"id": (3, "string"), "tensors": (5, "*bytes"), "raw": (6, "*bytes")},
    "Tensor": {"name": (1, "string"), "datatype": (2, "string"), "shape": (3, "*int64"), "contents": (5, "bytes")},
    "Contents": {
        f"{kind}_values": (number, f"*{kind}")
        for number, kind in enumerate(("bool", "int32", "int64", "uint32", "uint64", "float", "double", "bytes"), 1)
    },
}


@cache
def _classes() -> dict[str, Any]:
    field: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="inference.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for key, (number, kind) in fields.items():
            label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
            message.field.add(
                name=key, number=number, label=label, type=getattr(field, f"TYPE_{kind.lstrip('*').upper()}")
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in _MESSAGES}


def _parse(kind: str, data: bytes) -> Any:
    try:
        return _classes()[kind].FromString(data)
    except DecodeError:
        raise PayloadError("this is no V2 protobuf message; check the source's format and topics") from None


def _contents(data: bytes, rows: int, room: int) -> list[Any]:
    values = next((values for _, values in _parse("Contents", data).ListFields()), ())
    if len(values) > room:
        raise too_large(min(rows, len(values)))
    return texts_of(values, rows) if values and isinstance(values[0], bytes) else list(values)


def read(body: bytes, *, is_request: bool) -> tuple[str, list[Tensor]]:
    """The id and the tensors of a ModelInferRequest or ModelInferResponse."""
    if len(body) > MAX_BYTES:
        raise PayloadError(f"the message is over {MAX_BYTES >> 20} MiB; send smaller batches", reason="too_large")
    message = _parse("Request" if is_request else "Response", body)
    if len(message.tensors) > _MOST_TENSORS:
        raise too_large(1)
    if not message.tensors:
        raise PayloadError("the message has no tensors; check the source's format and topics")
    tensors, room = [], MAX_VALUES
    raws = iter(message.raw)
    for data in message.tensors:
        tensor = _parse("Tensor", data)
        shape = checked_shape(tensor.shape[:64])
        if tensor.contents:
            values = _contents(tensor.contents, shape[0] if shape else 1, room)
        else:
            values = from_raw(next(raws, b""), tensor.datatype, shape, room)
        room -= len(values)
        tensors.append(Tensor(tensor.name, shape, values))
    return message.id, tensors
