# Scrapes a monitor, or `wdf-monitor demo --hold`, on this host.
rule_files: [rules.yml]
scrape_configs:
  - job_name: wdf-monitor
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9780"]
