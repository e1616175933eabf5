{{- $kafka := .Values.kafka }}
{{- range $component, $own := include "rejoinder.workloads" . | fromYaml }}
{{- with $own.autoscaling }}
{{- if .enabled }}
{{- $most := min (.maxReplicas | default $kafka.partitions) $kafka.partitions }}
{{- if gt (int64 .minReplicas) $most }}
{{- fail (printf "autoscaling.minReplicas of %s is more than its maximum, %d" $component $most) }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "rejoinder.metadata" (list $ $component) | nindent 2 }}
spec:
  scaleTargetRef: {kind: {{ include "rejoinder.kind" $own }}, name: {{ include "rejoinder.fullname" $ }}-{{ $component }}}
  minReplicaCount: {{ .minReplicas }} # never zero: timers make no lag
  maxReplicaCount: {{ $most }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: # each change has the state of some tasks copied
        scaleUp: {stabilizationWindowSeconds: 120}
        scaleDown: {stabilizationWindowSeconds: 900}
  triggers:
    {{- range $group := include "rejoinder.groupsWithBacklog" (list $ $own.role) | fromJsonArray }}
    - type: kafka
      metadata:
        bootstrapServers: {{ include "rejoinder.brokersFromAnywhere" $ | quote }}
        consumerGroup: {{ printf "%s.%s" (include "rejoinder.application" $) $group | quote }}
        lagThreshold: {{ and (eq $group "respond") $own.autoscaling.outboxLagThreshold | default $own.autoscaling.lagThreshold | int64 | quote }}
        allowIdleConsumers: "true" # tasks are not tied to the partitions of these topics
        version: "2.1.0" # of the protocol; KEDA's default is older than Kafka 4 supports
        {{- $secured := or $kafka.sasl.mechanism $kafka.tls.caSecret $kafka.tls.clientSecret }}
        {{- if ternary (hasSuffix "SSL" $kafka.securityProtocol) (not (not $secured)) (ne $kafka.securityProtocol "") }}
        tls: enable
        {{- end }}
        {{- with $kafka.sasl.mechanism }}
        sasl: {{ get (dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512") . | required (printf "autoscaling cannot use %s" .) }}
        {{- end }}
      {{- if $secured }}
      authenticationRef: {name: {{ include "rejoinder.fullname" $ }}-kafka}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
