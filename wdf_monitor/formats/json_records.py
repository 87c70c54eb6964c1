"""The text of JSON records to a batch.

A stream's records mostly have the same keys. Those that do are decoded straight into a struct made for these keys,
without a dictionary in between; any other record takes the general way, alone, and ends in the same slots.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import astuple

from wdf_monitor.batch import MAX_RECORD_BYTES, Batch, Layout
from wdf_monitor.errors import InputError
from wdf_monitor.formats import names
from wdf_monitor.formats.assembly import TOO_LARGE, Rejections
from wdf_monitor.formats.cells import ABSENT
from wdf_monitor.formats.json_text import BOM as BOM
from wdf_monitor.formats.json_text import FAILURES, parse, refusal
from wdf_monitor.formats.json_text import parse_object as parse_object
from wdf_monitor.formats.objects import Shape, Slots, plain_shape
from wdf_monitor.formats.servers import sagemaker

_FEWEST_FOR_STRUCT = 8
_MOST_IGNORED_KEYS = 256
_STRUCT_KEY = re.compile(r'[^"\\\x00-\x1f]{1,256}')  # msgspec takes no name that JSON would escape
# Bounds on the rows that the calls in one batch may add to it. A few bytes can claim a row.
_MOST_SLOTS, _FEWEST_SLOTS = 1 << 22, 16


@dataclass(frozen=True)
class _Keys:
    """A stream's keys. The order of first sight makes decoding faster, but is no reason for another struct."""

    members: frozenset[str]
    order: tuple[str, ...] = field(compare=False)


def _sample_keys(texts: Sequence[bytes]) -> _Keys:
    """The keys of a few pairs of neighbours, so that two kinds of record that alternate are both seen."""
    keys: dict[str, Any] = {}
    for start in range(0, len(texts), max(256, len(texts) // 4)):
        for text in texts[start : start + 2]:
            if len(text) <= MAX_RECORD_BYTES:
                keys |= parse_object(text) or {}
    order = tuple(filter(_STRUCT_KEY.fullmatch, keys))
    return _Keys(frozenset(order), order)


def _struct_for(layout: Layout, keys: _Keys) -> tuple[Shape, Callable[[bytes], Any] | None]:
    """The slots for flat records with these keys and a decoder that fills them, refusing any other key."""
    wanted = names.all_fields(layout)
    try:
        meant = {keys.order[at]: name for name, at in names.match(keys.order, wanted).items()}
    except InputError:
        return plain_shape(layout), None
    meaningful = set(map(names.fold, (*wanted, names.NESTED, *sagemaker.KEYS)))
    ignored = [key for key in keys.order if names.fold(key) not in meaningful][:_MOST_IGNORED_KEYS]
    if names.NESTED in map(names.fold, keys.members - meant.keys()):
        return plain_shape(layout), None
    shape = Shape(layout, [meant.get(key, key) for key in keys.order if key in meant or key in ignored])
    spelling = {name: key for key, name in meant.items()}
    # A slot that no key can fill gets a name that no record has.
    rename = {f"slot{slot}": f"\uffff{slot}" for slot in range(shape.width)}
    for name, slot in shape.slots.items():
        if _STRUCT_KEY.fullmatch(key := spelling.get(name, name)) and not key.startswith("\uffff"):
            rename[f"slot{slot}"] = key
    fields = [(slot, Any, ABSENT) for slot in rename]
    struct = msgspec.defstruct("Record", fields, rename=rename, forbid_unknown_fields=True, gc=False)
    return shape, msgspec.json.Decoder(struct).decode


_cached_struct_for = lru_cache(maxsize=16)(_struct_for)


def _parsed(text: bytes, index: int, rejections: Rejections) -> Any:
    """The record, or an empty one if it is rejected."""
    if len(text) > MAX_RECORD_BYTES and len(text.rstrip(b"\r\n")) > MAX_RECORD_BYTES:
        rejections.add(index, "too_large", TOO_LARGE)
        return {}
    try:
        return parse(text)
    except (ValueError, RecursionError) as error:
        rejections.add(index, *refusal(error))
        return {}


def _from_calls(texts: Sequence[bytes], layout: Layout, rejections: Rejections) -> Batch:
    """Records of which some are SageMaker's, and may each hold several rows."""
    shape, counts = plain_shape(layout), []
    records: list[Any] = []
    for index, text in enumerate(texts):
        found = [_parsed(text, index, rejections)]
        if sagemaker.is_sagemaker(found[0]):
            room = 1 + max(0, _MOST_SLOTS // max(shape.width, _FEWEST_SLOTS) - (len(records) - index))
            found, fault = sagemaker.to_records(found[0], layout, room)
            if fault:
                rejections.add(index, *fault)
        records += found
        counts.append(len(found))
    rejections.spread(counts)
    return shape.read(records, rejections)


def from_texts(texts: Sequence[bytes], layout: Layout, rejections: Rejections) -> Batch:
    shape, decode = plain_shape(layout), None
    if len(texts) >= _FEWEST_FOR_STRUCT:
        shape, decode = _cached_struct_for(layout, _sample_keys(texts))
    flat: Slots = []
    for index, text in enumerate(texts):
        if decode and len(text) <= MAX_RECORD_BYTES:
            try:
                flat += astuple(decode(text))
                continue
            except FAILURES:
                pass
        if sagemaker.is_sagemaker(record := _parsed(text, index, rejections)):
            return _from_calls(texts, layout, rejections)
        flat += shape.row(record, index, rejections)
    return shape.batch(flat, rejections)


def sample(texts: Sequence[bytes]) -> list[dict[str, Any]]:
    """The records that can be read, for the names of their fields."""
    records: list[dict[str, Any]] = []
    for record in filter(None, map(parse_object, texts)):
        is_call = sagemaker.is_sagemaker(record)
        records += sagemaker.to_records(record, sagemaker.PLAIN_NAMES)[0][:1] if is_call else [record]
    return records
