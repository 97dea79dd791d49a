{{- /* Core fills these. They are rendered, empty, so that an upgrade keeps them and an uninstall removes them. */}}
{{- range list "crossplane-root-ca" "crossplane-tls-server" "crossplane-tls-client" (include "crossplane.pluginSecret" .) | compact }}
---
apiVersion: v1
kind: Secret
type: Opaque
metadata:
  name: {{ . }}
  namespace: {{ quote $.Release.Namespace }}
  {{- with $.Values.secrets.customAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
