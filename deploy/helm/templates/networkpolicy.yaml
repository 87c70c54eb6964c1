{{- if and .Values.networkPolicy.enabled (not .Values.sidecars.model) }}
{{- $ports := (include "wdf.config" . | fromJson).ports }}
{{- $peers := deepCopy .Values.networkPolicy.ingestFrom }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "wdf.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "wdf.selector" (dict "root" .) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ (first $ports).port }}}]
      from: {{- toYaml .Values.networkPolicy.metricsFrom | nindent 8 }}
    {{- range rest $ports }}
    {{- if not (or .token (hasKey $peers .port)) }}
      {{- fail (printf "the source on port %s has no token, and whoever can post rows can forge a certificate; list its senders in networkPolicy.ingestFrom.%s" .port .port) }}
    {{- end }}
    - ports: [{port: {{ .port }}}]
      from: {{- get $peers .port | default (list (dict "podSelector" dict)) | toYaml | nindent 8 }}
    {{- $_ := unset $peers .port }}
    {{- end }}
{{- range $port, $_ := $peers }}
  {{- fail (printf "networkPolicy.ingestFrom.%s: no http source listens on this port; remove it, or correct it" $port) }}
{{- end }}
{{- end }}
