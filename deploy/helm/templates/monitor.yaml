{{- if and .Values.sidecars.model .Values.config }}
  {{- fail "with sidecars.model the chart runs no monitor, so config would be ignored; give only one of the two" }}
{{- end }}
{{- if not .Values.sidecars.model }}
{{- $config := include "wdf.config" . | fromJson }}
{{- $state := dict "emptyDir" dict }}
{{- if .Values.state.persistent }}
{{- $state = dict "persistentVolumeClaim" (dict "claimName" (.Values.state.existingClaim | default (include "wdf.name" .))) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "wdf.metadata" (dict "root" .) }}
data: {{- dict "config.yaml" .Values.config | toYaml | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "wdf.metadata" (dict "root" .) }}
spec:
  # One process holds the window and locks the state, so the old pod must go before the new one starts.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "wdf.selector" (dict "root" .) | nindent 6 }}
  {{- $args := list "run" "--config" "/etc/wdf-monitor/config.yaml" }}
  {{- $role := dict "root" . "args" $args "ports" $config.ports "resources" .Values.resources "state" $state }}
  template: {{- include "wdf.podTemplate" $role | nindent 4 }}
---
apiVersion: v1
kind: Service
{{ include "wdf.metadata" (dict "root" .) }}
spec:
  selector: {{- include "wdf.selector" (dict "root" .) | nindent 4 }}
  ports:
    {{- range $config.ports }}
    - {name: {{ .name }}, port: {{ .port }}, targetPort: {{ .name }}}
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
