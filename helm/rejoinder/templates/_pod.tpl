{{/* What every container has. Takes (list $ settings), where settings have resources and perhaps env and envFrom. */}}
{{- define "rejoinder.container" -}}
{{- $ := index . 0 -}}
{{- $own := index . 1 -}}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
command: [rejoinder]
securityContext: {{ toJson $.Values.securityContext }}
resources: {{ toJson $own.resources }}
envFrom: {{ concat $.Values.envFrom ($own.envFrom | default list) | toJson }}
env:
  {{- include "rejoinder.kafkaEnv" $ | nindent 2 }}
  - {name: REJOINDER_PARAMS, value: /etc/rejoinder/params/params.yaml}
  - {name: REJOINDER_LOG_LEVEL, value: {{ $.Values.logs.level }}}
  - {name: REJOINDER_LOG_FORMAT, value: {{ $.Values.logs.format }}}
  {{- range concat $.Values.env ($own.env | default list) }}
  - {{ toJson . }}
  {{- end }}
volumeMounts:
  - {name: scratch, mountPath: /tmp}
  - {name: params, mountPath: /etc/rejoinder/params, readOnly: true}
  {{- if not $.Values.application.path }}
  - {name: application, mountPath: {{ include "rejoinder.folder" $ | quote }}, readOnly: true}
  {{- end }}
  {{- if $.Values.kafka.tls.caSecret }}
  - {name: kafka-ca, mountPath: /etc/rejoinder/kafka-ca, readOnly: true}
  {{- end }}
  {{- if $.Values.kafka.tls.clientSecret }}
  - {name: kafka-client, mountPath: /etc/rejoinder/kafka-client, readOnly: true}
  {{- end }}
{{- end -}}

{{/* What every pod has. Takes (list $ settings prefix), where the ConfigMaps' names begin with the prefix. */}}
{{- define "rejoinder.pod" -}}
{{- $ := index . 0 -}}
{{- $prefix := printf "%s%s" (include "rejoinder.fullname" $) (index . 2) -}}
automountServiceAccountToken: false
{{/* A Service named after the release would otherwise add variables that begin with REJOINDER_. */ -}}
enableServiceLinks: false
securityContext: {{ toJson $.Values.podSecurityContext }}
{{- range $key, $value := pick (index . 1) "nodeSelector" "tolerations" "affinity" }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
volumes:
  - {name: scratch, emptyDir: {}}
  - {name: params, configMap: {name: {{ $prefix }}-params}}
  {{- if not $.Values.application.path }}
  - {name: application, configMap: {name: {{ $.Values.application.existingConfigMap | default (printf "%s-application" $prefix) | quote }}}}
  {{- end }}
  {{- with $.Values.kafka.tls }}
  {{- if .caSecret }}
  - name: kafka-ca
    secret: {secretName: {{ quote .caSecret }}, items: [{key: {{ quote .caKey }}, path: ca.pem}]}
  {{- end }}
  {{- if .clientSecret }}
  - name: kafka-client
    secret:
      secretName: {{ quote .clientSecret }}
      items: [{key: {{ quote .certKey }}, path: cert.pem}, {key: {{ quote .keyKey }}, path: key.pem}]
  {{- end }}
  {{- end }}
{{- end -}}
