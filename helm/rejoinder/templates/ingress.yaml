{{- with .Values.ingress }}
{{- if .enabled }}
{{- $fullname := include "rejoinder.fullname" $ }}
{{- if not (or .sourcePaths $.Values.console.enabled) }}
{{- fail "the Ingress would lead nowhere: enable the console, or give ingress.sourcePaths" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "rejoinder.metadata" (list $ "") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ required "ingress.host is required" .host | quote }}
      http:
        paths:
          {{- range .sourcePaths }}
          - path: {{ quote . }}
            pathType: Exact
            backend:
              service: {name: {{ $fullname }}-{{ ternary "worker" "sense" (empty $.Values.roles) }}, port: {name: worker}}
          {{- end }}
          {{- if $.Values.console.enabled }}
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $fullname }}-console, port: {name: console}}
          {{- end }}
{{- end }}
{{- end }}
