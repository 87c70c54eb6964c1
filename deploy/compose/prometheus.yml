global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: wdf-monitor
    static_configs:
      - targets: ["demo:9780"]
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
