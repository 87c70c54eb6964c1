# A configuration for the chart: KServe's logger posts predictions, and a service with a token posts outcomes.
name: loans
model: {path: /models/model.onnx}
features: {reference: /models/train.csv.gz}
attributes:
  sex: {field: X-Applicant-Sex, groups: {female: [Female], male: [Male]}}
certificates:
  - {attribute: sex, notion: demographic_parity, epsilon: 0.1}
  - {attribute: sex, notion: equal_opportunity, epsilon: 0.1}
state_dir: /var/lib/wdf-monitor
server: {listen: ":9780"}
sources:
  - {type: http, name: kserve, listen: ":9782", allow_unauthenticated: true, format: kserve, id_from: "header:X-Loan-Id"}
  - {type: http, name: labels, listen: ":9781", token: "${WDF_TOKEN}"}
