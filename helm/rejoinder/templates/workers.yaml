{{- range $component, $own := include "rejoinder.workloads" . | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rejoinder.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  progressDeadlineSeconds: 3600 # a new worker is ready once it has restored its tasks
  strategy:
    {{- if $own.stopFirst }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "rejoinder.selector" (list $ $component) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rejoinder.selector" (list $ $component) | nindent 8 }}
      annotations:
        {{- merge (dict "rejoinder/needs-restart" (include "rejoinder.restartChecksum" $)) $own.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "rejoinder.fullname" $ }}
      terminationGracePeriodSeconds: 30
      {{- include "rejoinder.pod" (list $ $own "") | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "rejoinder.selector" (list $ $component) | nindent 14 }}
      containers:
        - name: worker
          args:
            - worker
            - {{ include "rejoinder.folder" $ | quote }}
            - --host=0.0.0.0
            - --port=9464
            - --data-dir=/tmp/rejoinder
            {{- with $own.role }}
            - {{ printf "--role=%s" . | quote }}
            {{- end }}
            {{- if $.Values.application.learnHistory }}
            - --learn-history
            {{- end }}
            {{- if $.Values.application.allowCommands }}
            - --allow-commands
            {{- end }}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: "/readyz?once", port: http}
            periodSeconds: 5
            timeoutSeconds: 10
          {{- include "rejoinder.container" (list $ $own) | nindent 10 }}
{{- end }}
