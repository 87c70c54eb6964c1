import numpy as np
import onnxruntime
import pytest

from tests.model.exports import EXPORTS, load_export


def plain_decisions(path, rows):
    session = onnxruntime.InferenceSession(path)
    ports, numbers = session.get_inputs(), rows.numbers.astype(np.float32)
    first = [session.get_outputs()[0].name]
    if len(ports) > 1:
        columns = [column[:, None] for column in (*numbers.T, *rows.text)]
        answer = session.run(first, {port.name: column for port, column in zip(ports, columns, strict=True)})[0]
    else:
        batches = numbers[:, None] if ports[0].shape[0] == 1 else [numbers]
        answer = np.concatenate([session.run(first, {ports[0].name: batch})[0] for batch in batches])
    if answer.dtype.kind == "f":
        return answer[:, 0] >= 0 if answer.shape[1] == 1 else answer[:, 1] > answer[:, 0]
    return (answer == 1) | (answer == ">50K")


@pytest.mark.parametrize("name", EXPORTS)
def test_the_decision_is_that_of_a_plain_session_on_every_row(shared, name):
    model, rows = load_export(shared, name)
    decision = model.decide(rows)
    assert (decision == plain_decisions(model.path, rows)).all()
    assert 0.05 < decision.mean() < 0.3
    has_trees = any(node.op == "TreeEnsembleClassifier" for node in model.layout.nodes)
    assert model.features[0].accepts_missing == (has_trees or name.startswith("columns"))


@pytest.mark.parametrize(("name", "cut"), [("svc_rbf_num5", 0), ("linear_svc", 0), ("xgboost", 0.5), ("logreg", 0.5)])
@pytest.mark.parametrize("positive_class", [0, 1])
def test_a_threshold_at_the_natural_cut_gives_the_label(shared, name, cut, positive_class):
    model, rows = load_export(shared, name, positive_class=positive_class)
    with_threshold, _ = load_export(shared, name, positive_class=positive_class, threshold=cut)
    rows = rows.take(slice(2000))
    assert (model.decide(rows) == with_threshold.decide(rows)).all()
