"""What is particular to SageMaker's captures and ground truth."""

import json
from dataclasses import replace

import pytest

from tests.formats.calls import ROWS, SERVED, capture, csv_text, named, truth
from tests.formats.samples import WRITERS, as_lines, column, plain, read, record, records
from wdf_monitor.formats import field_names, read_file

ONE, THREE = csv_text(ROWS[:1]), csv_text(ROWS)


def read_lines(*lines, layout=SERVED):
    return read(as_lines(lines), layout)


@pytest.mark.parametrize("name", ["lines", "array", "objects_indented"])
def test_captures_are_told_by_their_keys_among_other_records(name, tmp_path):
    path = tmp_path / "capture"
    path.write_bytes(WRITERS[name]([*records(20), capture(THREE, "1,0,1"), truth("c#1", "0"), record(20)]))
    rows = plain(read_file(path, SERVED))
    assert column(rows, "id")[19:] == ["a-19", "c#0", "c#1", "c#2", "c#1", "a-20"]
    assert not any(column(rows, "rejected"))


def test_ground_truth_meets_the_inference_id_or_else_the_event_id():
    layout = replace(SERVED, id="loan", label="outcome", categorical=("outcome",))
    lines = capture(ONE, "1", "given"), capture(ONE, "1", None), truth("given", "0"), truth("e", "1\n")
    rows = read_lines(*lines, layout=layout)
    assert column(rows, "key")[:2] == column(rows, "key")[2:]
    assert [(row["has_features"], row["groups"]) for row in rows[2:]] == [(False, {"outcome": y}) for y in "01"]


@pytest.mark.parametrize("data", ["1\n0\n1", "1,0,1", "[1, 0, 1]"])
def test_ground_truth_for_a_batch(data):
    assert [(r["id"], r["groups"]["label"]) for r in read_lines(truth("c", data))] == [
        ("c#0", "1"),
        ("c#1", "0"),
        ("c#2", "1"),
    ]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        (['{"Sex": "M"}'], "MMM"),
        ([json.dumps({"sex": ["F", "M", "F"]})], "FMF"),
        ("trace=1,sex=M,team=a", "MMM"),
        (["sex=F,M,F; trace=1"], "FMF"),
        (["an-opaque-trace-id"], "---"),
        (None, "---"),
    ],
)
def test_custom_attributes_carry_an_attribute(attributes, expected):
    rows = read_lines(capture(THREE, None, customAttributes=attributes))
    assert "".join(row["groups"].get("sex", "-") for row in rows) == expected


@pytest.mark.parametrize(
    "payload",
    [ROWS[0], {"features": ROWS[0]}, named(ROWS)[0], {"data": ROWS[:1]}, {"data": {"features": {"values": ROWS[0]}}}],
)
def test_the_ways_to_write_one_row_in_json(payload):
    assert read_lines(capture(payload, {"score": 0.7}, encoding="JSON")) == read_lines(capture(ONE, "1"))


@pytest.mark.parametrize("answer", [None, "", "1\n0", '{"cut', "0.1,0.2"])
def test_an_answer_that_does_not_fit_leaves_the_rows_unchecked(answer):
    assert [(r["rejected"], r["groups"]) for r in read_lines(capture(THREE, answer))] == [(None, {"sex": "F"})] * 3


def test_an_unreadable_call_is_charged_by_its_rows_to_its_group_and_time():
    cut = json.dumps({"instances": ROWS})[:-9]
    no_input, binary = capture(ONE, "1"), capture(ONE, "1", encoding="BASE64")
    del no_input["captureData"]["endpointInput"]
    binary["captureData"]["endpointInput"]["data"] = "k05VTVBZ"
    rows = read_lines(capture(ONE, "1"), capture(cut, "1,0,1", encoding="JSON"), no_input, binary)
    assert column(rows, "rejected") == [None] + ["unreadable"] * 5
    assert all(row["groups"]["sex"] == "F" and row["time"] for row in rows)


def test_the_fields_of_a_capture_are_those_of_its_rows(tmp_path):
    path = tmp_path / "capture.jsonl"
    path.write_bytes(as_lines([capture(THREE, "1,0,1"), truth("c#0", "1")]))
    assert field_names(path) == (["id", "timestamp", "sex", "label"], 3)
