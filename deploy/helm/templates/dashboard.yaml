{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "wdf.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.dashboard.labels "annotations" .Values.dashboard.annotations) }}
data:
  # Grafana's loader makes a file of each key. Were it shared, removing one release would remove another's file.
  {{ .Release.Namespace }}.{{ include "wdf.name" . }}.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
