{{/* Short enough to leave room for a role's name. */}}
{{- define "rejoinder.fullname" -}}
{{- ternary .Release.Name (printf "%s-rejoinder" .Release.Name) (contains "rejoinder" .Release.Name) | include "rejoinder.fitted" -}}
{{- end -}}

{{- define "rejoinder.fitted" -}}
{{- if regexMatch "^[a-z]([a-z0-9-]{0,26}[a-z0-9])?$" . -}}
{{- . -}}
{{- else -}}
{{- printf "r%s-%s" (regexReplaceAll "[^a-z0-9]+" (lower .) "-" | trunc 20) (sha256sum . | trunc 6) -}}
{{- end -}}
{{- end -}}

{{/* Takes (list $ component). */}}
{{- define "rejoinder.selector" -}}
app.kubernetes.io/name: rejoinder
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
{{- with index . 1 }}
app.kubernetes.io/component: {{ . | quote }}
{{- end }}
{{- end -}}

{{- define "rejoinder.labels" -}}
{{- $ := index . 0 -}}
{{ include "rejoinder.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version }}
{{- end -}}

{{/* The name and labels of one component's resource. */}}
{{- define "rejoinder.metadata" -}}
name: {{ include "rejoinder.fullname" (index . 0) }}{{ with index . 1 }}-{{ . }}{{ end }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  {{- include "rejoinder.labels" . | nindent 2 }}
{{- end -}}

{{/* The workloads of workers by component, each with its settings and its `role`, which is empty for all in one. */}}
{{- define "rejoinder.workloads" -}}
{{- $found := dict -}}
{{- range $role, $own := .Values.roles -}}
{{- $component := ternary $role (printf "rules-%s" (include "rejoinder.fitted" $role)) (has $role (list "sense" "rules" "respond")) -}}
{{- $_ := set $found $component (mergeOverwrite (deepCopy $.Values.workers) (default dict $own) (dict "role" $role)) -}}
{{- else -}}
{{- $_ := set $found "worker" (merge (dict "role" "") (deepCopy .Values.workers)) -}}
{{- end -}}
{{- toYaml $found -}}
{{- end -}}
