{{- if .Values.alerts.enabled }}
{{- $model := .Values.sidecars.model }}
{{- if not $model }}{{ $model = (include "wdf.config" . | fromJson).model }}{{ end }}
{{- /* Each release watches only its own targets; else two would record the same series and page twice. */}}
{{- $namespace := printf "namespace=%q" .Release.Namespace }}
{{- $own := printf "model=%q, %s" $model $namespace }}
{{- /* The operator names a PodMonitor's job NAMESPACE/NAME, and a ServiceMonitor's after the Service. */}}
{{- $job := printf `job=~"(.+/)?%s(-scorer)?", %s` (include "wdf.name" .) $namespace }}
{{- $rules := .Files.Get "files/rules.yml" | fromYaml }}
{{- if not $rules.groups }}{{ fail "files/rules.yml must be a link to deploy/prometheus/rules.yml; check out with symlinks" }}{{ end }}
{{- range $rules.groups }}
  {{- range .rules }}
    {{- $_ := set . "expr" (.expr | replace `job=~".*wdf-monitor.*"` $job | replace `model=~".+"` $own) }}
    {{- /* The chart knows that this model should have a monitor, even if no pod is ever scheduled or selected. */}}
    {{- if eq (toString .alert) "WdfMonitorDown" }}
      {{- $_ := set . "expr" (printf "%s\nor (absent(wdf_evaluation_interval_seconds{%s}) unless on () up{%s} == 0)\n" (trim .expr) $own $job) }}
    {{- end }}
    {{- with .annotations }}
      {{- $_ := set . "runbook_url" (replace "docs/alerts.md" $.Values.alerts.runbookUrl .runbook_url) }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "wdf.metadata" (dict "root" . "labels" .Values.prometheus.labels) }}
spec: {{- toYaml $rules | nindent 2 }}
{{- end }}
