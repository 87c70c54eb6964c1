{{- $kind := .Values.prometheus.monitor }}
{{- if and .Values.sidecars.model (eq $kind "ServiceMonitor") }}
  {{- fail "sidecars have no Service; set prometheus.monitor to PodMonitor" }}
{{- end }}
{{- if ne $kind "none" }}
apiVersion: monitoring.coreos.com/v1
kind: {{ $kind }}
{{ include "wdf.metadata" (dict "root" . "labels" .Values.prometheus.labels) }}
spec:
  selector:
    {{- $everyRole := omit (include "wdf.selector" (dict "root" .) | fromYaml) "app.kubernetes.io/component" }}
    matchLabels: {{- .Values.sidecars.podLabels | default $everyRole | toYaml | nindent 6 }}
  {{ eq $kind "PodMonitor" | ternary "podMetricsEndpoints" "endpoints" }}:
    - port: wdf-metrics
      interval: {{ .Values.prometheus.interval }}
{{- end }}
