# Values for a fleet on Kafka: six scorers share the topic `predictions`, and one certifier joins the labels.
image:
  repository: registry.example.com/wdf-monitor
config: |
  name: loans
  role: certifier
  attributes:
    sex: {groups: {female: [Female], male: [Male]}}
  certificates:
    - {attribute: sex, notion: demographic_parity, epsilon: 0.1}
    - {attribute: sex, notion: equal_opportunity, epsilon: 0.1}
  state_dir: /var/lib/wdf-monitor
  server: {listen: ":9780"}
  sources:
    - {type: kafka, name: scored, brokers: "kafka:9092", topics: [loans-scored], group: loans-certifier, format: scored}
    - {type: kafka, name: labels, brokers: "kafka:9092", topics: [outcomes], group: loans-certifier}
scorers:
  replicas: 6
  config: |
    name: loans
    role: scorer
    model: {path: /models/model.onnx}
    features: {reference: /models/train.csv.gz}
    attributes:
      sex: {groups: {female: [Female], male: [Male]}}
    certificates:
      - {attribute: sex, notion: demographic_parity, epsilon: 0.1}
    server: {listen: ":9780"}
    sources:
      - {type: kafka, brokers: "kafka:9092", topics: [predictions], group: loans-scorers}
    publish: {type: kafka, brokers: "kafka:9092", topic: loans-scored}
model:
  volume:
    persistentVolumeClaim: {claimName: loans-model, readOnly: true}
prometheus:
  labels: {release: kube-prometheus-stack}
