# The Adult model under a causal graph, fitted on the training rows. The graph is an assumption, made for this example.
name: adult
model:
  path: columns_logreg.onnx
features:
  reference: adult_train.csv.gz
  integer: []
records:
  label: income
  positive_label: ">50K"
attributes:
  sex: {}
certificates:
  - {attribute: sex, notion: demographic_parity, epsilon: 0.1}
causal:
  attribute: sex
  parents:
    education_num: [sex, age]
    hours_per_week: [sex, age, education_num]
    capital_gain: [sex, age, education_num]
