{{- range $object := .Values.extraObjects }}
---
{{ tpl (kindIs "string" $object | ternary $object (toYaml $object)) $ }}
{{- end }}
