{{/* Of a workload of workers. Takes its settings. */}}
{{- define "rejoinder.kind" -}}
{{- ternary "StatefulSet" "Deployment" .volume.persistent -}}
{{- end -}}

{{/* What a StatefulSet has and a Deployment has not. Takes (list $ component volume). */}}
{{- define "rejoinder.persistence" -}}
{{- $volume := index . 2 -}}
serviceName: {{ include "rejoinder.fullname" (index . 0) }}-{{ index . 1 }}
podManagementPolicy: Parallel
persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete} # they hold only copies
volumeClaimTemplates:
  - metadata: {name: state}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ quote $volume.size }}}}
      {{- with $volume.storageClass }}
      storageClassName: {{ quote . }}
      {{- end }}
{{- end -}}
