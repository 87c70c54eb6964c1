{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "wdf.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.dashboard.labels "annotations" .Values.dashboard.annotations) }}
data:
  wdf-monitor.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
