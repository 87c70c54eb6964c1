{{- if and .Values.networkPolicy.enabled (not .Values.sidecars.model) }}
{{- $peers := .Values.networkPolicy.ingestFrom }}
{{- $unused := deepCopy $peers }}
{{- range include "wdf.roles" . | fromJsonArray }}
{{- $role := merge (dict "root" $) . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "wdf.metadata" $role }}
spec:
  podSelector:
    matchLabels: {{- include "wdf.selector" $role | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ (first .ports).port }}}]
      from: {{- toYaml $.Values.networkPolicy.metricsFrom | nindent 8 }}
    {{- range rest .ports }}
    {{- if not (or .token (hasKey $peers .port)) }}
      {{- fail (printf "the source on port %s has no token, and whoever can post rows can forge a certificate; list its senders in networkPolicy.ingestFrom.%s" .port .port) }}
    {{- end }}
    - ports: [{port: {{ .port }}}]
      from: {{- get $peers .port | default (list (dict "podSelector" dict)) | toYaml | nindent 8 }}
    {{- $_ := unset $unused .port }}
    {{- end }}
{{- end }}
{{- range $port, $_ := $unused }}
  {{- fail (printf "networkPolicy.ingestFrom.%s: no http source listens on this port; remove it, or correct it" $port) }}
{{- end }}
{{- end }}
