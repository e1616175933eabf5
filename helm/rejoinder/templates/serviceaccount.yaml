apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rejoinder.metadata" (list $ "") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
