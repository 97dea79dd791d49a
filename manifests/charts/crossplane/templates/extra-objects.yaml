{{- range .Values.extraObjects }}
---
{{ include "crossplane.extraObject" (list $ .) }}
{{- end }}
