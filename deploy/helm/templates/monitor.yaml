{{- if and .Values.sidecars.model (or .Values.config .Values.scorers.config) }}
  {{- fail "with sidecars.model the chart runs no monitor, so config would be ignored; give only one of the two" }}
{{- end }}
{{- if not .Values.sidecars.model }}
{{- $claim := dict "persistentVolumeClaim" (dict "claimName" (.Values.state.existingClaim | default (include "wdf.name" .))) }}
{{- range include "wdf.roles" . | fromJsonArray }}
{{- $isScorer := eq .role "scorer" }}
{{- $role := merge (dict "root" $) . }}
{{- $_ := set $role "resources" ($isScorer | ternary $.Values.scorers.resources $.Values.resources) }}
{{- $_ := set $role "state" (and $.Values.state.persistent (not $isScorer) | ternary $claim (dict "emptyDir" dict)) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "wdf.metadata" $role }}
data: {{- dict "config.yaml" .text | toYaml | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "wdf.metadata" $role }}
spec:
  {{- if $isScorer }}
  replicas: {{ $.Values.scorers.replicas }}
  {{- else }}
  # One process holds the window and locks the state, so the old pod must go before the new one starts.
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "wdf.selector" $role | nindent 6 }}
  template: {{- include "wdf.podTemplate" $role | nindent 4 }}
---
apiVersion: v1
kind: Service
{{ include "wdf.metadata" $role }}
spec:
  selector: {{- include "wdf.selector" $role | nindent 4 }}
  ports:
    {{- range .ports }}
    - {name: {{ .name }}, port: {{ .port }}, targetPort: {{ .name }}}
    {{- end }}
{{- end }}
{{- if and .Values.state.persistent (not .Values.state.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "wdf.metadata" (dict "root" . "annotations" (dict "helm.sh/resource-policy" "keep")) }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.state.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.state.size }}}
{{- end }}
{{- end }}
