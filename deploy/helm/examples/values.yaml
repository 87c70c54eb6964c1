# Values for monitor.yaml, beside this file.
image:
  repository: registry.example.com/wdf-monitor
model:
  volume:
    persistentVolumeClaim: {claimName: loans-model, readOnly: true}
env:
  - name: WDF_TOKEN
    valueFrom:
      secretKeyRef: {name: wdf-token, key: token}
networkPolicy:
  ingestFrom:
    "9782":
      - podSelector:
          matchLabels: {serving.kserve.io/inferenceservice: loans}
prometheus:
  labels: {release: kube-prometheus-stack}
