# A logistic regression on the Adult census data (Becker and Kohavi, UCI Machine Learning Repository, CC BY 4.0).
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
shift:
  radius: 0.001
