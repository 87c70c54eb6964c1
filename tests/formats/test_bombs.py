import json
import subprocess
import sys

import pytest

from tests.conftest import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_input_that_claims_to_be_huge_is_refused_under_a_memory_cap():
    result = subprocess.run([sys.executable, "-m", "tests.formats.bombs"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    outcomes = json.loads(result.stdout)
    assert len(outcomes) > 30
    for name, reasons in outcomes.items():
        is_malformed = name.startswith(("shape", "binary", "repeated", "nesting in a structured"))
        assert reasons == ["unreadable" if is_malformed else "too_large"], name
