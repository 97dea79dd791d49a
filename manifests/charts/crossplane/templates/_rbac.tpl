{{/* The start of a ClusterRole. Takes (root, suffix, labels). */}}
{{- define "crossplane.clusterRole" }}
{{- include "crossplane.head" (dict "root" (first .) "api" "rbac.authorization.k8s.io/v1" "kind" "ClusterRole" "cluster" true "suffix" (index . 1) "labels" (last .)) }}
{{- end }}

{{/* A ClusterRole whose rules Kubernetes gathers. Takes (root, suffix, the end of the label to gather by). */}}
{{- define "crossplane.gatheringRole" }}
{{- include "crossplane.clusterRole" (list (first .) (index . 1) dict) }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {rbac.crossplane.io/aggregate-to-{{ last . }}: "true"}
{{- end }}

{{/* Binds the role of the same name to a ServiceAccount. Takes (root, Role or ClusterRole, suffix, account). */}}
{{- define "crossplane.binding" }}
{{- $root := first . }}
{{- $kind := index . 1 }}
{{- include "crossplane.head" (dict "root" $root "api" "rbac.authorization.k8s.io/v1" "kind" (print $kind "Binding") "cluster" (ne $kind "Role") "suffix" (index . 2)) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ print (include "crossplane.name" $root) (index . 2) | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ last . | quote }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}

{{/* Takes (root, name, annotations). */}}
{{- define "crossplane.account" }}
{{- include "crossplane.head" (dict "root" (first .) "api" "v1" "kind" "ServiceAccount" "name" (index . 1) "annotations" (last .)) }}
automountServiceAccountToken: true
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "crossplane.apiGroups" -}}
[apiextensions.crossplane.io, ops.crossplane.io, pkg.crossplane.io, protection.crossplane.io, secrets.crossplane.io]
{{- end }}
