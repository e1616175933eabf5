{{- range $component, $own := include "rejoinder.workloads" . | fromYaml }}
{{- $persistent := $own.volume.persistent }}
{{- if and $persistent $own.stopFirst }}
{{- fail "stopFirst cannot be used with volume.persistent: upgrade first, and then make the volumes persistent" }}
{{- end }}
---
apiVersion: apps/v1
kind: {{ include "rejoinder.kind" $own }}
metadata:
  {{- include "rejoinder.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  {{- if $persistent }}
  {{- include "rejoinder.persistence" (list $ $component $own.volume) | nindent 2 }}
  {{- else }}
  progressDeadlineSeconds: 3600 # a new worker is ready once it has caught up with its tasks
  strategy:
    {{- if $own.stopFirst }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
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
        {{- if not $persistent }}
        - {name: state, emptyDir: {}}
        {{- end }}
      topologySpreadConstraints: # workers then choose a task's standby on another node
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          {{- if not $persistent }}
          matchLabelKeys: [pod-template-hash] # pods that a rolling update is about to end do not count
          {{- end }}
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
            - --data-dir=/var/lib/rejoinder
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
          {{- $node := dict "name" "REJOINDER_NODE" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")) }}
          {{- include "rejoinder.container" (list $ (merge (dict "env" (prepend $own.env $node)) $own)) | nindent 10 }}
            - {name: state, mountPath: /var/lib/rejoinder}
{{- end }}
