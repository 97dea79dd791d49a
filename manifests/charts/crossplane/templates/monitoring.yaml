{{- include "crossplane.checks" . }}
{{- $metrics := .Values.metrics }}
{{- $name := include "crossplane.name" . }}
{{- $own := include "crossplane.selector" (list . (print $name "-metrics")) | fromYaml }}

{{- if or $metrics.service.enabled $metrics.serviceMonitor.enabled }}
{{- include "crossplane.head" (dict "root" . "api" "v1" "kind" "Service" "suffix" "-metrics" "labels" $own) }}
spec:
  clusterIP: None
  {{- /* An unready replica is the one whose metrics matter most. */}}
  publishNotReadyAddresses: true
  selector: {{ pick (include "crossplane.labels" (list . dict) | fromYaml) "app.kubernetes.io/name" "app.kubernetes.io/instance" | toJson }}
  ports:
    - {name: metrics, protocol: TCP, port: {{ $metrics.port | default 8080 | int }}, targetPort: metrics}
{{- end }}

{{- if $metrics.serviceMonitor.enabled }}
{{- include "crossplane.head" (dict "root" . "api" "monitoring.coreos.com/v1" "kind" "ServiceMonitor" "labels" $metrics.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{ toJson $own }}
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ quote $metrics.serviceMonitor.interval }}}
{{- end }}

{{- if $metrics.prometheusRule.enabled }}
{{- include "crossplane.head" (dict "root" . "api" "monitoring.coreos.com/v1" "kind" "PrometheusRule" "labels" $metrics.prometheusRule.labels) }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "NAMESPACE" .Release.Namespace | nindent 2 }}
{{- end }}

{{- if $metrics.dashboard.enabled }}
{{- include "crossplane.head" (dict "root" . "api" "v1" "kind" "ConfigMap" "suffix" "-dashboard" "labels" $metrics.dashboard.labels) }}
data:
  crossplane.json: {{ .Files.Get "files/dashboard.json" | replace "NAMESPACE" .Release.Namespace | toJson }}
{{- end }}
