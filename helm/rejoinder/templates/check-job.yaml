apiVersion: batch/v1
kind: Job
metadata:
  {{- include "rejoinder.metadata" (list $ "check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        {{- include "rejoinder.selector" (list $ "check") | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "rejoinder.pod" (list $ .Values.workers "-candidate") | nindent 6 }}
      containers:
        - name: check
          args:
            - check
            - {{ include "rejoinder.folder" $ | quote }}
            {{- range $role, $_ := .Values.roles }}
            - {{ printf "--role=%s" $role | quote }}
            {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "rejoinder.container" (list $ .Values.jobs) | nindent 10 }}
        {{- if and .Release.IsUpgrade .Values.application.deploy }}
        - name: dry-run # refuses what would lose state
          args: {{ append (include "rejoinder.deployArguments" . | fromJsonArray) "--dry-run" | toJson }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "rejoinder.container" (list $ .Values.jobs) | nindent 10 }}
        {{- end }}
