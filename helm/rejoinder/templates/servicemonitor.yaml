{{- if .Values.monitoring.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "rejoinder.metadata" (list $ "") | nindent 2 }}
    {{- range $name, $value := .Values.monitoring.labels }}
    {{ $name }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "rejoinder.selector" (list $ "") | nindent 6 }}
  endpoints:
    - port: worker
      interval: {{ .Values.monitoring.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: application, replacement: {{ include "rejoinder.application" . | quote }}}
{{- end }}
