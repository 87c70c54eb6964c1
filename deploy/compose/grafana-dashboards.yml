apiVersion: 1
providers:
  - name: wdf-monitor
    type: file
    options:
      path: /etc/grafana/dashboards
