{{/* As a JSON list: the monitor or certifier, and then the scorers if there are any. */}}
{{- define "wdf.roles" -}}
{{- $text := required "config is empty; pass --set-file config=monitor.yaml" .Values.config -}}
{{- $main := include "wdf.role" (dict "root" . "key" "config" "text" $text "component" "monitor" "suffix" "") | fromJson -}}
{{- if eq $main.role "scorer" }}{{ fail "config has role: scorer; pass it as scorers.config, and a certifier's as config" }}{{ end -}}
{{- $roles := list $main -}}
{{- with .Values.scorers.config -}}
  {{- $scorer := include "wdf.role" (dict "root" $ "key" "scorers.config" "text" . "component" "scorer" "suffix" "-scorer") | fromJson -}}
  {{- if or (ne $main.role "certifier") (ne $scorer.role "scorer") (ne $main.model $scorer.model) -}}
    {{- fail "with scorers, config needs role: certifier, scorers.config needs role: scorer, and both need one name" -}}
  {{- end -}}
  {{- $roles = append $roles $scorer -}}
{{- end -}}
{{- toJson $roles -}}
{{- end }}

{{- define "wdf.config" -}}
{{- include "wdf.roles" . | fromJsonArray | first | toJson -}}
{{- end }}

{{/*
Takes `root`, the values' `key`, its `text`, `component` and `suffix`. Adds, as JSON, the `role`, the `model` label, the
`ports` (metrics first), and the settings that need a `restart`. It refuses, all at once, those that are valid on a
laptop but cannot work in this pod.
*/}}
{{- define "wdf.role" -}}
{{- $config := .text | fromYaml -}}
{{- with $config.Error }}{{ fail (print $.key " is not a YAML mapping; run `wdf-monitor check` on it: " .) }}{{ end -}}
{{- $role := $config.role | default "all" | toString -}}
{{- $problems := list -}}
{{- $everywhere := `^(0\.0\.0\.0|\[::\])?:[1-9][0-9]*$` -}}

{{- if or (not (kindIs "string" $config.name)) (contains "${" (toString $config.name)) -}}
  {{- $problems = append $problems `name: give the model's name as quoted text, without ${...}; the alerts select by it` -}}
{{- end -}}

{{- $files := dict "model.path" (dig "path" "" ($config.model | default dict) | default "none") -}}
{{- $_ := set $files "features.reference" (dig "reference" "" ($config.features | default dict)) -}}
{{- $mounts := list `/models/` `\$\{` -}}
{{- range .root.Values.extraVolumeMounts }}{{ $mounts = append $mounts (regexQuoteMeta .mountPath) }}{{ end -}}
{{- range $key, $path := $files -}}
  {{- if and $path (ne $role "certifier") (not (regexMatch (printf "^(%s)" (join "|" $mounts)) (toString $path))) -}}
    {{- $problems = append $problems (print $key ": give a path under /models/, or under one of extraVolumeMounts") -}}
  {{- end -}}
{{- end -}}

{{- if and (or $config.state_dir (ne $role "scorer")) (not (regexMatch "^/var/lib/wdf-monitor(/|$)" (toString $config.state_dir))) -}}
  {{- $problems = append $problems "state_dir: write /var/lib/wdf-monitor" -}}
{{- end -}}

{{- $listen := dig "listen" "" ($config.server | default dict) | toString -}}
{{- if not (regexMatch $everywhere $listen) -}}
  {{- $problems = append $problems `server.listen: write ":9780", or neither probes nor Prometheus can reach it` -}}
{{- end -}}
{{- $ports := list (dict "name" "wdf-metrics" "port" (splitList ":" $listen | last)) -}}

{{- $sender := dig "name" "" ($config.publish | default dict) | toString -}}
{{- if and $sender (not (contains "${" $sender)) (gt (int .root.Values.scorers.replicas) 1) -}}
  {{- $problems = append $problems "publish.name: remove it; under one name, a silent scorer hides behind the others" -}}
{{- end -}}

{{- if not $config.sources -}}
  {{- $problems = append $problems "sources: list one; the default listens on loopback, where no other pod can reach it" -}}
{{- end -}}
{{- range $index, $source := $config.sources -}}
  {{- if and (eq $role "scorer") (has (toString .type) (list "file" "redis")) (gt (int $.root.Values.scorers.replicas) 1) -}}
    {{- $problems = append $problems (printf "sources.%d: several scorers can share only kafka and http sources; set scorers.replicas to 1" $index) -}}
  {{- end -}}
  {{- if eq (toString .type) "http" -}}
    {{- if not (regexMatch $everywhere (toString .listen)) -}}
      {{- $problems = append $problems (printf `sources.%d.listen: write a port such as ":9781", and give a token` $index) -}}
    {{- end -}}
    {{- $port := splitList ":" (toString .listen) | last -}}
    {{- $ports = append $ports (dict "name" (print "ingest-" $port) "port" $port "token" (not (empty .token))) -}}
  {{- end -}}
{{- end -}}

{{- with $problems }}{{ fail (print $.key " cannot work in this pod:\n  " (join "\n  " .)) }}{{ end -}}
{{- $restart := pick $config "role" "server" "sources" "publish" "state_dir" -}}
{{- merge (dict "role" $role "model" $config.name "ports" $ports "restart" $restart) (omit . "root") | toJson -}}
{{- end }}
