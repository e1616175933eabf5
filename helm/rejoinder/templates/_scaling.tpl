{{/* KEDA connects from its own namespace, where the bare name of a Service in this one means nothing. */}}
{{- define "rejoinder.brokersFromAnywhere" -}}
{{- $brokers := list -}}
{{- range splitList "," .Values.kafka.brokers -}}
{{- $qualified := printf "${1}.%s.svc${2}" $.Release.Namespace -}}
{{- $brokers = append $brokers (regexReplaceAll "^([A-Za-z0-9-]+)(:[0-9]+)?$" (trim .) $qualified) -}}
{{- end -}}
{{- join "," $brokers -}}
{{- end -}}

{{/*
The roles whose groups show a workload's backlog. Takes (list $ role).
Flow control keeps that of sense and of the rules in the source topics. That of respond is in its outboxes.
*/}}
{{- define "rejoinder.groupsWithBacklog" -}}
{{- $role := index . 1 -}}
{{- if eq $role "respond" -}}
["respond"]
{{- else if and (not $role) (include "rejoinder.delivers" (index . 0)) -}}
["sense", "respond"]
{{- else -}}
["sense"]
{{- end -}}
{{- end -}}

{{/* Not empty if the files that the chart can see have a webhook, mail or command sink. */}}
{{- define "rejoinder.delivers" -}}
{{- range $file, $text := include "rejoinder.files" . | fromJson -}}
{{- if regexMatch "\\.ya?ml$" $file -}}
{{- range regexSplit "(?m)^---.*$" $text -1 -}}
{{- range get (fromYaml .) "sinks" | default dict -}}
{{- if and (kindIs "map" .) (pick . "webhook" "email" "command") -}}true{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
