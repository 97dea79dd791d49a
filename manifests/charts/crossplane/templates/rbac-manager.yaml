{{- include "crossplane.checks" . }}
{{- $own := .Values.rbacManager }}
{{- if $own.deploy }}
{{- $name := include "crossplane.name" . }}
{{- include "crossplane.workload" (dict
  "root" . "name" (print $name "-rbac-manager") "account" "rbac-manager"
  "own" $own "network" $own
  "listeners" (include "crossplane.listeners" (list . $own false) | fromYaml)
  "resources" .Values.resourcesRBACManager
  "securityContext" .Values.securityContextRBACManager
  "podSecurityContext" .Values.podSecurityContextRBACManager
  "init" (dict "args" (list "rbac" "init") "env" dict "extraEnv" dict)
  "main" (dict
    "args" (concat (list "rbac" "start" (printf "--provider-clusterrole=%s:allowed-provider-permissions" $name)) ($own.args | default list))
    "env" (dict "LEADER_ELECTION" (toString $own.leaderElection))
    "extraEnv" .Values.extraEnvVarsRBACManager)) }}

{{- include "crossplane.account" (list . "rbac-manager" dict) }}
{{- include "crossplane.binding" (list . "ClusterRole" "-rbac-manager" "rbac-manager") }}
{{- include "crossplane.clusterRole" (list . "-rbac-manager" dict) }}
rules:
  - apiGroups: [apiextensions.crossplane.io]
    resources: [compositeresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.crossplane.io]
    resources: [compositeresourcedefinitions/finalizers]
    verbs: [update]
  - apiGroups: [pkg.crossplane.io]
    resources: [providerrevisions]
    verbs: [get, list, watch]
  - apiGroups: [pkg.crossplane.io]
    resources: [providerrevisions/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  {{- /* It deletes nothing. OwnerReferencesPermissionEnforcement asks that right of whoever adopts a restored role or binding. */}}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [get, list, watch, create, update, patch, delete, escalate, bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, update, patch]
{{- end }}
