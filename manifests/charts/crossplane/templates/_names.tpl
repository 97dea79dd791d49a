{{/* Names, labels and selectors. They are upstream's, so that either chart can upgrade the other. */}}

{{- define "crossplane.name" -}}
{{ .Values.nameOverride | default "crossplane" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "crossplane.serviceAccount" -}}
{{ .Values.serviceAccount.create | ternary (include "crossplane.name" .) .Values.serviceAccount.name }}
{{- end }}

{{- define "crossplane.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if not .ignoreTag }}:{{ .tag | default (print "v" $.Chart.AppVersion) }}{{ end }}
{{- end }}
{{- end }}

{{/* The Secret of the webhooks' certificate if core does not keep it, and otherwise nothing. */}}
{{- define "crossplane.externalSecret" -}}
{{- if not .Values.webhooks.enabled }}
{{- else if .Values.certificates.certManager.enabled -}}
{{ .Values.certificates.secretName | default (print (include "crossplane.name" .) "-webhooks-tls") }}
{{- else -}}
{{ .Values.certificates.secretName }}
{{- end }}
{{- end }}

{{/* The Secret of the certificate for secret stores' plugins if the stores are on, and otherwise nothing. */}}
{{- define "crossplane.pluginSecret" -}}
{{- $args := .Values.args | default list }}
{{- if or (has "--enable-external-secret-stores" $args) (has "--enable-external-secret-stores=true" $args) }}ess-server-certs{{ end }}
{{- end }}

{{/* The host and port of admissionFiles.url, and whether the host is an address. Nothing without a URL. */}}
{{- define "crossplane.filesURL" }}
{{- with (.Values.admissionFiles).url }}
{{- $authority := (urlParse .).host }}
{{- $port := regexFind ":[0-9]+$" $authority }}
{{- $host := trimSuffix $port $authority | trimAll "[]" | lower }}
host: {{ quote $host }}
port: {{ trimPrefix ":" $port | default "443" | atoi }}
isAddress: {{ regexMatch ":|^[0-9.]+$" $host }}
{{- end }}
{{- end }}

{{/*
The pods that answer webhook calls. A change of selector takes effect at once, so it must find ready pods
in both directions. Towards a separate Deployment, core's old pods have the label too. On the way back,
core's pods are listening already, although nothing has been sent to them.
*/}}
{{- define "crossplane.webhookSelector" }}
{{- $core := include "crossplane.selector" (list . (include "crossplane.name" .)) | fromYaml }}
{{- .Values.webhooks.separateDeployment | ternary (set (omit $core "app") "crossplane.io/serves-webhooks" "true") $core | toJson }}
{{- end }}

{{/* Takes (root, app). */}}
{{- define "crossplane.selector" -}}
{{ toYaml (dict "app" (last .) "release" (first .).Release.Name) }}
{{- end }}

{{/* Takes (root, further labels). */}}
{{- define "crossplane.labels" -}}
{{- $root := first . }}
{{- $name := include "crossplane.name" $root }}
{{- $standard := dict
  "app" $name
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_")
  "app.kubernetes.io/name" $name
  "app.kubernetes.io/instance" $root.Release.Name
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/component" "cloud-infrastructure-controller"
  "app.kubernetes.io/part-of" $name
  "app.kubernetes.io/managed-by" $root.Release.Service }}
{{- mergeOverwrite $standard ($root.Values.customLabels | default dict) (last . | default dict) | toYaml }}
{{- end }}

{{/*
The start of an object. Takes a dict of root, api and kind, and optionally of suffix (to the chart's
name) or name, cluster (true if it has no namespace), labels and annotations.
*/}}
{{- define "crossplane.head" }}
---
apiVersion: {{ .api }}
kind: {{ .kind }}
metadata:
  name: {{ .name | default (print (include "crossplane.name" .root) (.suffix | default "")) | quote }}
  {{- if not .cluster }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "crossplane.labels" (list .root .labels) | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
