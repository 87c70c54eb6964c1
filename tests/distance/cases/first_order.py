from tests.distance import builders as build

#: Linear scores only: test_first_order.py holds the error on a curved one to the lemma.
BUILDERS = [build.logistic_with_threshold, build.linear_svm, build.probability_only]
TOLERANCE = (0.01, 1e-3)
