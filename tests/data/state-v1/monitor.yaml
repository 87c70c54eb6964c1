model:
  path: model.onnx
features:
  names:
  - x
  scale: 1
attributes:
  group: {}
certificates:
- attribute: group
  notion: demographic_parity
  epsilon: 0.2
- attribute: group
  notion: equal_opportunity
  epsilon: 0.2
evaluate_every: 200ms
server:
  listen: 127.0.0.1:0
sources:
- type: http
  listen: 127.0.0.1:0
records:
  subject: who
state_dir: state
