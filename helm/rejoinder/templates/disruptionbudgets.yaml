{{- range $component, $own := include "rejoinder.workloads" . | fromYaml }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "rejoinder.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "rejoinder.selector" (list $ $component) | nindent 6 }}
{{- end }}
