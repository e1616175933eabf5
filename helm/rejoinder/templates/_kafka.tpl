{{- define "rejoinder.kafkaEnv" -}}
{{- with .Values.kafka -}}
- {name: REJOINDER_BROKERS, value: {{ required "kafka.brokers is required: --set kafka.brokers=host:port" .brokers | quote }}}
- {name: REJOINDER_FIRST_PARTITIONS, value: {{ quote .partitions }}}
{{- $optional := dict
  "REPLICATION_FACTOR" .replicationFactor
  "SECURITY_PROTOCOL" .securityProtocol
  "SCHEMA_REGISTRY" .schemaRegistry
  "SASL_MECHANISM" .sasl.mechanism
  "SASL_USERNAME" .sasl.username
  "TLS_CA_FILE" (and .tls.caSecret "/etc/rejoinder/kafka-ca/ca.pem")
  "TLS_CERT_FILE" (and .tls.clientSecret "/etc/rejoinder/kafka-client/cert.pem")
  "TLS_KEY_FILE" (and .tls.clientSecret "/etc/rejoinder/kafka-client/key.pem")
}}
{{- range $name, $value := $optional }}
{{- if $value }}
- {name: REJOINDER_{{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- if .sasl.secret }}
- name: REJOINDER_SASL_PASSWORD
  valueFrom: {secretKeyRef: {name: {{ quote .sasl.secret }}, key: {{ quote .sasl.passwordKey }}}}
{{- end }}
{{- end -}}
{{- end -}}
