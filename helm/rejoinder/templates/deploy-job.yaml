{{- define "rejoinder.deployArguments" -}}
{{- $message := printf "--message=Helm release %s, revision %d" .Release.Name .Release.Revision -}}
{{- $arguments := list "deploy" (include "rejoinder.folder" .) "--restart" "--base=latest" "--author=helm" (ternary "--wait=30" "--wait=0" .Release.IsUpgrade) $message -}}
{{- range .Values.application.reset -}}
{{- $arguments = append $arguments (printf "--reset=%s" .) -}}
{{- end -}}
{{- if .Values.application.cold -}}
{{- $arguments = append $arguments "--cold" -}}
{{- end -}}
{{- toJson $arguments -}}
{{- end -}}
{{- if .Values.application.deploy }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "rejoinder.metadata" (list $ "deploy") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-weight: "1" # after the rescale, which must not find a version that waits
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4 # Kafka may be starting too; and a version that is stored but not yet in effect passes next time
  template:
    metadata:
      labels:
        {{- include "rejoinder.selector" (list $ "deploy") | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "rejoinder.pod" (list $ .Values.workers "-candidate") | nindent 6 }}
      containers:
        - name: deploy
          args: {{ include "rejoinder.deployArguments" . }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "rejoinder.container" (list $ .Values.jobs) | nindent 10 }}
{{- end }}
