{{/* The application's files by name, as far as the chart can see them. */}}
{{- define "rejoinder.files" -}}
{{- with .Values.application -}}
{{- if gt (len (compact (list .files .existingConfigMap .path))) 1 -}}
{{- fail "give only one of application.files, application.existingConfigMap and application.path" -}}
{{- else if .existingConfigMap -}}
{{- (lookup "v1" "ConfigMap" $.Release.Namespace .existingConfigMap).data | default dict | toJson -}}
{{- else if .path -}}
{}
{{- else -}}
{{- .files | default (dict "app.yaml" ($.Files.Get "example/app.yaml")) | toJson -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* The prefix of topics and groups. */}}
{{- define "rejoinder.application" -}}
{{- $name := .Values.application.name | default (.Values.application.path | default .Release.Name | base) -}}
{{- range $file, $text := include "rejoinder.files" . | fromJson -}}
{{- if regexMatch "\\.ya?ml$" $file -}}
{{- $written := get (fromYaml $text) "name" | toString -}}
{{- $name = ternary $written $name (regexMatch "^[A-Za-z0-9._-]+$" $written) -}}
{{- end -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* An application without a `name` is named after its folder. */}}
{{- define "rejoinder.folder" -}}
{{- .Values.application.path | default (printf "/applications/%s" (.Values.application.name | default .Release.Name)) -}}
{{- end -}}

{{/* Changes when workers need a restart: they take Python, sources and sinks from their own files, and the rest from Kafka. */}}
{{- define "rejoinder.restartChecksum" -}}
{{- $parts := list -}}
{{- range $file, $text := include "rejoinder.files" . | fromJson -}}
{{- if hasSuffix ".py" $file -}}
{{- $parts = append $parts $text -}}
{{- else if regexMatch "\\.ya?ml$" $file -}}
{{- range regexSplit "(?m)^---.*$" $text -1 -}}
{{- $sections := fromYaml . -}}
{{- $parts = append $parts (ternary . (pick $sections "name" "sources" "sinks") (hasKey $sections "Error")) -}}
{{- range $name, $entry := merge (dict) (get $sections "services" | default dict) (get $sections "knowledge" | default dict) -}}
{{- $parts = append $parts (ternary $entry "" (contains "\"python\":" (toJson $entry))) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- compact $parts | toJson | sha256sum -}}
{{- end -}}
