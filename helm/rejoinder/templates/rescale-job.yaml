apiVersion: batch/v1
kind: Job
metadata:
  {{- include "rejoinder.metadata" (list $ "rescale") | nindent 2 }}
  annotations:
    helm.sh/hook: post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4 # a rescale that is stored but not yet done passes next time
  template:
    metadata:
      labels:
        {{- include "rejoinder.selector" (list $ "rescale") | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "rejoinder.pod" (list $ .Values.workers "-candidate") | nindent 6 }}
      containers:
        - name: rescale # does nothing if the application has that number
          args:
            - rescale
            - {{ include "rejoinder.folder" $ | quote }}
            - --partitions={{ .Values.kafka.partitions }}
            - --author=helm
            - --yes
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "rejoinder.container" (list $ .Values.jobs) | nindent 10 }}
