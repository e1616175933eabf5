apiVersion: v1
kind: Pod
metadata:
  {{- include "rejoinder.metadata" (list $ "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  {{- include "rejoinder.pod" (list $ .Values.workers "") | nindent 2 }}
  containers:
    - name: status
      args: [status, {{ include "rejoinder.folder" $ | quote }}, --wait=120]
      {{- include "rejoinder.container" (list $ .Values.jobs) | nindent 6 }}
