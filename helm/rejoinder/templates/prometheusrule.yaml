{{- if .Values.monitoring.alerts.enabled }}
{{- $ours := printf "namespace=%q,application=%q" .Release.Namespace (include "rejoinder.application" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rejoinder.metadata" (list $ "") | nindent 2 }}
    {{- range $name, $value := .Values.monitoring.labels }}
    {{ $name }}: {{ quote $value }}
    {{- end }}
spec:
  groups:
    - name: {{ include "rejoinder.fullname" . }}
      rules:
        {{- range .Files.Get "alerts.yaml" | fromYamlArray }}
        {{- $_ := set . "expr" (.expr | replace "BEHIND" (toString (int64 $.Values.monitoring.alerts.behindSeconds)) | replace "OURS" $ours) }}
        {{- $_ := set .labels "application" (include "rejoinder.application" $) }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
