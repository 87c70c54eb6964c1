{{/* Starts with wdf-monitor, since WdfMonitorDown knows a monitor that never came up by its job's name. */}}
{{- define "wdf.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- hasPrefix "wdf-monitor" $name | ternary $name (print "wdf-monitor-" $name) | trunc 63 | trimAll "-" -}}
{{- end }}

{{/* Takes `root`, and optionally `suffix`. A Service's name has 63 characters at most. */}}
{{- define "wdf.fullName" -}}
{{- $suffix := .suffix | default "" -}}
{{- include "wdf.name" .root | trunc (int (sub 63 (len $suffix))) | trimAll "-" }}{{ $suffix -}}
{{- end }}

{{/* Takes `root`, and optionally `component`. A Deployment's selector cannot change, so these labels must stay. */}}
{{- define "wdf.selector" -}}
app.kubernetes.io/name: wdf-monitor
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component | default "monitor" }}
{{- end }}

{{/* Takes `root`, and optionally `component`, `suffix`, `labels` and `annotations`. */}}
{{- define "wdf.metadata" -}}
{{- $own := include "wdf.selector" . | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" .root.Release.Service -}}
{{- $_ := set $own "app.kubernetes.io/version" .root.Chart.AppVersion -}}
metadata:
  name: {{ include "wdf.fullName" . }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- merge $own (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
