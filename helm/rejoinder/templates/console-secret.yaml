{{- if and .Values.console.enabled (not .Values.console.secret) }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (printf "%s-console" (include "rejoinder.fullname" .)) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "rejoinder.metadata" (list $ "console") | nindent 2 }}
data:
  {{- range list "editor-tokens" "viewer-tokens" }}
  {{ . }}: {{ dig "data" . (randAlphaNum 32 | b64enc) $existing }}
  {{- end }}
{{- end }}
