"""A survey as commented YAML."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator

from wdf_monitor.drafting.survey import EPSILON, RADIUS, Survey


def write_config(survey: Survey) -> str:
    sections = (_model, _features, _records, _attribute, _certificates)
    lines = ["# Drafted by `wdf-monitor init`. Read each CONFIRM before you trust a certificate."]
    return "\n".join([*lines, *(line for section in sections for line in section(survey))]) + "\n"


def _key(text: object) -> str:
    """A JSON string is a YAML one, so users' text stays text, in a comment too."""
    return '"' + "".join(map(_escaped, str(text))) + '"'


def _escaped(char: str) -> str:
    return json.dumps(char, ensure_ascii=False)[1:-1] if char.isprintable() else f"\\U{ord(char):08x}"


def _value(text: object) -> str:
    return _key(str(text).replace("${", "$${"))


def _list(values: Iterable[object]) -> str:
    return f"[{', '.join(map(_value, values))}]"


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{_key(value)} ({rows:,} rows)" for value, rows in counts.most_common(8))


def _model(survey: Survey) -> Iterator[str]:
    model = survey.model
    yield f"name: {_value(model.path.stem)}"
    yield "model:"
    yield f"  path: {_value(os.path.normpath(model.path.absolute()))}  # or relative to this file"
    yield f"  # CONFIRM: the decision that people want. The model's classes are {_list(model.classes)}."
    yield f"  positive_class: {_value(model.positive_class)}"
    yield "  # threshold: 0.5  # set this if your server cuts the score itself"


def _features(survey: Survey) -> Iterator[str]:
    yield "features:"
    if survey.names:
        yield "  # CONFIRM: the columns of the model's input, in its order."
        yield f"  names: {_list(survey.names)}"
    yield "  # Distances are in these units: each feature's standard deviation in the sample."
    yield "  # To take them from the training data instead, replace scale, frozen and integer by `reference: FILE`."
    yield "  scale:"
    yield from (f"    {_key(name)}: {scale:g}" for name, scale in survey.scales.items())
    yield f"  frozen: {_list(survey.frozen)}  # never move; nor does text"
    yield f"  integer: {_list(survey.integer)}  # move in whole steps"


def _records(survey: Survey) -> Iterator[str]:
    if survey.label:
        yield "records:"
        yield f"  label: {_value(survey.label)}"
        yield f"  # CONFIRM: the outcome that deserves the favourable decision. Seen: {_counted(survey.labels)}."
        yield f"  positive_label: {_value(survey.positive_label)}"


def _attribute(survey: Survey) -> Iterator[str]:
    yield "attributes:"
    yield f"  {_key(survey.attribute)}:"
    if survey.bins:
        yield "    # CONFIRM: these edges cut the sample in thirds; use the ones that your policy names."
        yield f"    bins: [{', '.join(f'{edge:.12g}' for edge in survey.bins)}]"
        return
    yield "    # Every group needs 30 rows in the window. Merge a rare value into another's list, or `ignore` it."
    yield "    groups:"
    for value, rows in survey.groups.most_common():
        yield f"      {_key(value)}: {_list([value])}  # {rows:,} rows"


def _certificates(survey: Survey) -> Iterator[str]:
    yield "certificates:  # epsilon is the largest gap between two groups' rates that you tolerate"
    for notion in survey.notions:
        yield f"  - {{attribute: {_value(survey.attribute)}, notion: {notion}, epsilon: {EPSILON}}}"
    yield "shift:"
    yield f"  radius: {RADIUS}  # the drift to withstand, in the units of features.scale"
    yield "window:"
    yield f"  max_rows: {survey.max_rows}  # enough for sampling error to take about a quarter of epsilon"
    yield "  max_age: 7d"
    yield "alerts:"
    yield f"  margin_band_mass: {survey.band_alert}  # the sample has {survey.band_mass:.4f}"
    yield "server:"
    yield '  listen: "127.0.0.1:9780"  # /metrics and /v1/certificates'
    yield "sources:"
    yield '  - {type: http, listen: "127.0.0.1:9781"}  # POST /v1/records'
    yield '  # - {type: file, path: "logs/*.jsonl"}'
