{{- $scaled := false }}
{{- range include "rejoinder.workloads" . | fromYaml }}
{{- $scaled = or $scaled .autoscaling.enabled }}
{{- end }}
{{- with .Values.kafka }}
{{- if and $scaled (or .sasl.mechanism .tls.caSecret .tls.clientSecret) }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "rejoinder.metadata" (list $ "kafka") | nindent 2 }}
spec:
  {{- if .sasl.mechanism }}
  env:
    - {parameter: username, name: REJOINDER_SASL_USERNAME}
  {{- end }}
  secretTargetRef:
    {{- if .sasl.secret }}
    - {parameter: password, name: {{ quote .sasl.secret }}, key: {{ quote .sasl.passwordKey }}}
    {{- end }}
    {{- if .tls.caSecret }}
    - {parameter: ca, name: {{ quote .tls.caSecret }}, key: {{ quote .tls.caKey }}}
    {{- end }}
    {{- if .tls.clientSecret }}
    - {parameter: cert, name: {{ quote .tls.clientSecret }}, key: {{ quote .tls.certKey }}}
    - {parameter: key, name: {{ quote .tls.clientSecret }}, key: {{ quote .tls.keyKey }}}
    {{- end }}
{{- end }}
{{- end }}
