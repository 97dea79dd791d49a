{{- if .Values.serviceAccount.create }}
{{- include "crossplane.account" (list . (include "crossplane.name" .) .Values.serviceAccount.customAnnotations) }}
{{- end }}
{{- include "crossplane.binding" (list . "ClusterRole" "" (include "crossplane.serviceAccount" .)) }}

{{- if .Values.rbacManager.deploy }}
{{- include "crossplane.gatheringRole" (list . "" "crossplane") }}
{{- include "crossplane.clusterRole" (list . ":system:aggregate-to-crossplane" (dict "rbac.crossplane.io/aggregate-to-crossplane" "true" "crossplane.io/scope" "system")) }}
{{- else }}
{{- include "crossplane.clusterRole" (list . "" dict) }}
{{- end }}
rules:
  - apiGroups: {{ include "crossplane.apiGroups" . }}
    resources: ["*"]
    verbs: ["*"]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions, customresourcedefinitions/status]
    verbs: ["*"]
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    verbs: ["*"]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, update, patch, delete]
  {{- /* The webhooks keep the order of deletions in a namespace that is terminating. */}}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  {{- range $group, $resources := dict
    "" (list "secrets" "configmaps")
    "apps" (list "deployments")
    "coordination.k8s.io" (list "leases")
    "admissionregistration.k8s.io" (list "validatingwebhookconfigurations" "mutatingwebhookconfigurations") }}
  - apiGroups: [{{ quote $group }}]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch, create, update, patch, delete]
  {{- end }}
  {{- /* Their UIDs go into the owner references of the webhook configurations. */}}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ include "crossplane.name" . | quote }}, {{ print (include "crossplane.name" .) "-webhooks" | quote }}]
    verbs: [get]

{{- /* So that a package can say why its pod does not start. */}}
{{- include "crossplane.head" (dict "root" . "api" "rbac.authorization.k8s.io/v1" "kind" "Role" "suffix" "-package-pods") }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
{{- include "crossplane.binding" (list . "Role" "-package-pods" (include "crossplane.serviceAccount" .)) }}
