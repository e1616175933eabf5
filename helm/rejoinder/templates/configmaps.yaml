{{- /* The candidates are for the hooks, so that `check` sees the new files before anything else does. */ -}}
{{- $contents := dict "params" (dict "params.yaml" (toYaml .Values.application.params)) }}
{{- $files := include "rejoinder.files" . | fromJson }}
{{- if not (or .Values.application.path .Values.application.existingConfigMap) }}
{{- $_ := set $contents "application" $files }}
{{- end }}
{{- range $name, $data := $contents }}
{{- range list "" "candidate-" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rejoinder.metadata" (list $ (print . $name)) | nindent 2 }}
  {{- if . }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback,post-install,post-upgrade,post-rollback
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  {{- end }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
