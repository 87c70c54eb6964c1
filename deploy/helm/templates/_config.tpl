{{/*
What the chart needs from the configuration, as JSON: the `model` label, the `ports` (metrics first), and the
settings that need a `restart`. It refuses, all at once, those that are valid on a laptop but cannot work in this pod.
*/}}
{{- define "wdf.config" -}}
{{- $config := required "config is empty; pass --set-file config=monitor.yaml" .Values.config | fromYaml -}}
{{- with $config.Error }}{{ fail (print "config is not a YAML mapping; run `wdf-monitor check` on it: " .) }}{{ end -}}
{{- $problems := list -}}
{{- $everywhere := `^(0\.0\.0\.0|\[::\])?:[1-9][0-9]*$` -}}

{{- if or (not (kindIs "string" $config.name)) (contains "${" (toString $config.name)) -}}
  {{- $problems = append $problems `name: give the model's name as quoted text, without ${...}; the alerts select by it` -}}
{{- end -}}

{{- $files := dict "model.path" (dig "path" "" ($config.model | default dict) | default "none") -}}
{{- $_ := set $files "features.reference" (dig "reference" "" ($config.features | default dict)) -}}
{{- $mounts := list `/models/` `\$\{` -}}
{{- range .Values.extraVolumeMounts }}{{ $mounts = append $mounts (regexQuoteMeta .mountPath) }}{{ end -}}
{{- range $key, $path := $files -}}
  {{- if and $path (not (regexMatch (printf "^(%s)" (join "|" $mounts)) (toString $path))) -}}
    {{- $problems = append $problems (print $key ": give a path under /models/, or under one of extraVolumeMounts") -}}
  {{- end -}}
{{- end -}}

{{- if not (regexMatch "^/var/lib/wdf-monitor(/|$)" (toString $config.state_dir)) -}}
  {{- $problems = append $problems "state_dir: write /var/lib/wdf-monitor" -}}
{{- end -}}

{{- $listen := dig "listen" "" ($config.server | default dict) | toString -}}
{{- if not (regexMatch $everywhere $listen) -}}
  {{- $problems = append $problems `server.listen: write ":9780", or neither probes nor Prometheus can reach it` -}}
{{- end -}}
{{- $ports := list (dict "name" "wdf-metrics" "port" (splitList ":" $listen | last)) -}}

{{- if not $config.sources -}}
  {{- $problems = append $problems "sources: list one; the default listens on loopback, where no other pod can reach it" -}}
{{- end -}}
{{- range $index, $source := $config.sources -}}
  {{- if eq (toString .type) "http" -}}
    {{- if not (regexMatch $everywhere (toString .listen)) -}}
      {{- $problems = append $problems (printf `sources.%d.listen: write a port such as ":9781", and give a token` $index) -}}
    {{- end -}}
    {{- $port := splitList ":" (toString .listen) | last -}}
    {{- $ports = append $ports (dict "name" (print "ingest-" $port) "port" $port "token" (not (empty .token))) -}}
  {{- end -}}
{{- end -}}

{{- with $problems }}{{ fail (print "config cannot work in this pod:\n  " (join "\n  " .)) }}{{ end -}}
{{- dict "model" $config.name "ports" $ports "restart" (pick $config "server" "sources" "state_dir") | toJson -}}
{{- end }}
