{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rejoinder.metadata" (list $ "dashboard") | nindent 2 }}
    {{- range $name, $value := .Values.monitoring.dashboard.labels }}
    {{ $name }}: {{ quote $value }}
    {{- end }}
data:
  rejoinder.json: {{ .Files.Get "dashboards/rejoinder.json" | quote }}
{{- end }}
