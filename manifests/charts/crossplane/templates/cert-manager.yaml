{{- include "crossplane.checks" . }}
{{- if and .Values.webhooks.enabled .Values.certificates.certManager.enabled }}
{{- $name := print (include "crossplane.name" .) "-webhooks" }}
{{- $object := dict "root" . "api" "cert-manager.io/v1" }}
{{- $issuer := .Values.certificates.certManager.issuerRef }}

{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" (print $name "-ca") }}
{{- include "crossplane.head" (merge (dict "kind" "Issuer" "name" (print $name "-self-signed")) $object) }}
spec:
  selfSigned: {}
{{- include "crossplane.head" (merge (dict "kind" "Certificate" "name" $issuer.name) $object) }}
spec:
  isCA: true
  commonName: {{ $issuer.name }}
  secretName: {{ $issuer.name }}
  duration: 87600h
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
{{- include "crossplane.head" (merge dict $issuer $object) }}
spec:
  ca: {secretName: {{ $issuer.name }}}
{{- end }}

{{- include "crossplane.head" (merge (dict "kind" "Certificate" "name" $name) $object) }}
spec:
  secretName: {{ include "crossplane.externalSecret" . | quote }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  usages: [digital signature, key encipherment, server auth]
  issuerRef: {{ toJson $issuer }}
{{- end }}
