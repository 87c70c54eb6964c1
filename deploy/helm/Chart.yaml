apiVersion: v2
name: wdf-monitor
description: One fairness monitor for all replicas of a model, with its alerts and dashboard.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
