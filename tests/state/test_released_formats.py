"""State as released versions stored it, from synthetic rows. These folders are never regenerated."""

import shutil

from tests.monitor.test_labels import send
from tests.state.test_store import stored
from tests.support import ROOT, fair_rows, without
from wdf_monitor.batch import RESPONSE


def test_version_1_opens_whole_and_its_rows_still_join(tmp_path):
    shutil.copytree(ROOT / "tests/data/state-v1", tmp_path, dirs_exist_ok=True)
    with stored(tmp_path, records={"subject": "who"}) as pipeline:

        def rows():
            return [pipeline.certificate(position).rows for position in (0, 1)]

        assert pipeline.saved.positions == {"kafka": {"topic:0": 17}}
        assert [event["status"] for event in pipeline.saved.history] == ["inconclusive"]
        assert (rows(), pipeline.entry().rejected_rows, pipeline.certificate().gap) == ([400, 300], 1, 0)
        pipeline.feed(fair_rows(200) + without(fair_rows(100, start=200), "x"))  # repeats, and labels that were due
        assert rows() == [400, 400]
        pipeline.feed(without(fair_rows(1, start=400, who="new"), "label"))  # its label was waiting
        send(pipeline, RESPONSE, fair_rows(10, start=410))  # their requests were
        assert rows() == [411, 411]
