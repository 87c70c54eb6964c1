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
    matchLabels: {{- include "wdf.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "wdf.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        # The daemon reloads every other setting, and misses no row meanwhile.
        checksum/restart: {{ toJson $config.restart | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- $args := list "run" "--config" "/etc/wdf-monitor/config.yaml" }}
      {{- include "wdf.podSpec" (dict "root" . "args" $args "ports" $config.ports "resources" .Values.resources "state" $state) | nindent 6 }}
---
apiVersion: v1
kind: Service
{{ include "wdf.metadata" (dict "root" .) }}
spec:
  selector: {{- include "wdf.selector" . | nindent 4 }}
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
