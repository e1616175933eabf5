{{- $ports := dict }}
{{- range $component, $_ := include "rejoinder.workloads" . | fromYaml }}
{{- $_ := set $ports $component 9464 }}
{{- end }}
{{- if .Values.console.enabled }}
{{- $_ := set $ports "console" 8470 }}
{{- end }}
{{- range $component, $port := $ports }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "rejoinder.metadata" (list $ $component) | nindent 2 }}
spec:
  selector:
    {{- include "rejoinder.selector" (list $ $component) | nindent 4 }}
  ports:
    - {name: {{ ternary "console" "worker" (eq $component "console") }}, port: {{ $port }}, targetPort: http}
{{- end }}
