{{- if .Values.console.enabled }}
{{- $secret := .Values.console.secret | default (printf "%s-console" (include "rejoinder.fullname" .)) }}
{{- $tokens := list
  (dict "name" "REJOINDER_CONSOLE_EDITOR_TOKENS" "valueFrom" (dict "secretKeyRef" (dict "name" $secret "key" "editor-tokens" "optional" true)))
  (dict "name" "REJOINDER_CONSOLE_VIEWER_TOKENS" "valueFrom" (dict "secretKeyRef" (dict "name" $secret "key" "viewer-tokens" "optional" true)))
}}
{{- $own := set (deepCopy .Values.console) "env" (concat $tokens .Values.console.env) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rejoinder.metadata" (list $ "console") | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "rejoinder.selector" (list $ "console") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rejoinder.selector" (list $ "console") | nindent 8 }}
      annotations:
        {{- merge (dict "rejoinder/needs-restart" (include "rejoinder.restartChecksum" $)) $own.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "rejoinder.fullname" $ }}
      {{- include "rejoinder.pod" (list $ $own "") | nindent 6 }}
      containers:
        - name: console
          args: [console, {{ include "rejoinder.folder" $ | quote }}, --host=0.0.0.0, --port=8470]
          ports:
            - {name: http, containerPort: 8470}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 10
          {{- include "rejoinder.container" (list $ $own) | nindent 10 }}
{{- end }}
